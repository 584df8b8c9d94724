"""Finds and starts the driver for a backend. This runs in the worker."""

import importlib

from onnx_conformance.runner.backends.built_in import BUILT_IN, BuiltIn
from onnx_conformance.runner.backends.driver import Driver
from onnx_conformance.runner.backends.spec import BackendError, BackendSpec


def start_driver(spec: BackendSpec) -> Driver:
    row = BUILT_IN.get(spec.target) or BuiltIn("command" if spec.is_command else "onnx_api")
    try:
        module = importlib.import_module(f"{__package__}.drivers.{row.driver}")
    except ModuleNotFoundError as error:
        if error.name != row.module:
            raise
        raise BackendError(
            f"it needs the extra '{spec.target}'. Run `pip install {row.package}`, or "
            f"`pip install '.[{spec.target}]'` in a checkout of onnx-conformance"
        ) from None
    driver: Driver = module.start(spec)
    return driver
