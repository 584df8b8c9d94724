"""Finds and starts the adapter for a backend. This runs in the child."""

import importlib

from onnx_conformance.runner.backends.adapter import Adapter
from onnx_conformance.runner.backends.spec import BUILT_IN, BackendSpec


def start_adapter(spec: BackendSpec) -> Adapter:
    module = BUILT_IN.get(spec.target, "onnx_api")
    adapter: Adapter = importlib.import_module(f"{__package__}.{module}").start(spec)
    return adapter
