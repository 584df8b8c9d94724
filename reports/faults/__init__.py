"""Failures grouped into distinct faults, from the results alone."""
