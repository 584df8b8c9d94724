"""A driver for each backend, which loads and runs models inside a worker.

The file of a runtime, `*_driver.py`, needs only numpy, that runtime and Python 3.9. So it also runs
under another interpreter, and as the first half of a reproducer. It defines `Driver(options)`, with
a `version` and `load(model, signature)`, which gives a function from the inputs by name to the list
of outputs. docs/protocol.md describes the signature, and `workers/server.py` the values.
NotImplementedError declines a model, and ValueError refuses an option.
"""
