"""Finds and starts the adapter for a backend. This runs in the child."""

import importlib

from onnx_conformance.runner.backends.driver import Adapter
from onnx_conformance.runner.backends.spec import BUILT_IN, BackendError, BackendSpec

# The module that each extra provides, and the package that holds it.
EXTRAS = {
    "opencv": ("cv2", "opencv-python-headless"),
    "openvino": ("openvino", "openvino"),
    "tract": ("tract", "tract"),
}


def start_adapter(spec: BackendSpec) -> Adapter:
    name = "command" if spec.is_command else BUILT_IN.get(spec.target, "onnx_api")
    try:
        module = importlib.import_module(f"{__package__}.drivers.{name}")
    except ModuleNotFoundError as error:
        needed, package = EXTRAS.get(spec.target, ("", ""))
        if error.name != needed:
            raise
        raise BackendError(
            f"it needs the extra '{spec.target}'. Run `pip install {package}`, or "
            f"`pip install '.[{spec.target}]'` in a checkout of onnx-conformance"
        ) from None
    adapter: Adapter = module.start(spec)
    return adapter
