"""Backends: how users name them, and the drivers that run models on them."""
