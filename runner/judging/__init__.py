"""From the runtimes' answers to a result."""
