"""What to test: the Case type and its sources."""
