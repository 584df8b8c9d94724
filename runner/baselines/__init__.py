"""Known failures, and the gate that a run must pass."""
