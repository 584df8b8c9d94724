"""From a failure to its smallest cause: locating, reducing and reproducing."""
