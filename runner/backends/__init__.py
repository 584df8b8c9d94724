"""Adapters, each of which runs models on one runtime inside a child process."""
