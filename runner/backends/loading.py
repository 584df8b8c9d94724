"""Starts the driver of a backend that needs this project. This runs in the worker."""

import importlib

from onnx_conformance.runner.backends.built_in import LOWERING, REFERENCE, TRANSFORMING
from onnx_conformance.runner.backends.driver import Driver
from onnx_conformance.runner.backends.spec import BackendSpec

_DRIVERS = {REFERENCE: "reference", LOWERING: "lowering", TRANSFORMING: "transform"}


def start_driver(spec: BackendSpec) -> Driver:
    name = "command" if spec.is_command else _DRIVERS.get(spec.target, "onnx_api")
    driver: Driver = importlib.import_module(f"{__package__}.drivers.{name}").start(spec)
    return driver
