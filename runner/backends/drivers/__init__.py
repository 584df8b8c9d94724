"""A driver for each runtime, which loads and runs models inside a worker."""
