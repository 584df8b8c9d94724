"""A backend with the fault that each model's graph name, or the option `fault`, asks for."""

import atexit
import faulthandler
import os
import sys
import threading
import time
from pathlib import Path

import numpy as np

from onnx_conformance.kernels import backend
from onnx_conformance.kernels.registry import builtin_registry

builtin_registry()  # now, and not within the first case's time


def _hang(_):
    print("about to hang")
    Path("hanging.pid").write_text(str(os.getpid()))
    time.sleep(600)


def _segfault(_):
    print("last words", file=sys.stderr)
    faulthandler._read_null()  # on Windows, ctypes would catch it


def _flood(outputs):
    for _ in range(200):
        os.write(1, b"\x1b[2J\xff" * 20_000)
    return outputs


def _flood_forever(_):
    while True:
        os.write(2, b"noise\n" * 1000)


def _raise(error):
    raise error


def _later(schedule, *arguments):
    return lambda outputs: (schedule(*arguments), outputs)[1]


_served = []
FAULTS = {
    "off_by_one": lambda outputs: [outputs[0] + 1],
    "slightly_off": lambda outputs: [outputs[0] * np.float32(1.0001)],
    "empty": lambda outputs: [outputs[0][:0]],
    "commands_ci": lambda _: _raise(
        RuntimeError("so\n::error::a\n  ::stop-commands::b ##[group]c")
    ),
    "wrong_type": lambda outputs: [outputs[0].astype(np.float64)],
    "broadcasts": lambda outputs: [outputs[0][:1]],
    "short_sequence": lambda outputs: [outputs[0][:-1]],
    "nan": lambda outputs: [np.full_like(outputs[0], np.nan)],
    "no_outputs": lambda outputs: [],
    "extra_output": lambda outputs: [*outputs, outputs[0]],
    "misnames": lambda outputs: {"z": outputs[0]},
    "extra_name": lambda outputs: {"y": outputs[0], "z": outputs[0]},
    "dawdles": _later(time.sleep, 5),
    "dies_afterwards": _later(threading.Timer(0.2, os._exit, [0]).start),
    "dies_at_exit": _later(atexit.register, os.abort),
    "writes_at_exit": _later(atexit.register, Path("coverage.txt").write_text, "flushed"),
    "raises": lambda _: _raise(RuntimeError("<b>broken</b>")),
    "declines": lambda _: _raise(NotImplementedError("not today")),
    "exits": lambda _: os._exit(0),
    "reads_stdin": lambda outputs: outputs if sys.stdin.read() == "" else [],
    "tires": lambda outputs: os.abort() if len(_served) > 1 else outputs,
    "segfaults": _segfault,
    "hangs": _hang,
    "floods": _flood,
    "floods_forever": _flood_forever,
}


class Prepared:
    def __init__(self, model, fault):
        self.right, self.fault = backend.prepare(model), FAULTS.get(fault, list)

    def run(self, inputs):
        _served.append(1)
        return self.fault(self.right.run(inputs))


def prepare(model, device, fault=None):
    return Prepared(model, fault or os.environ.get(f"FAULT_{model.graph.name}", model.graph.name))
