"""The table of built-in backends."""

from collections.abc import Mapping
from dataclasses import dataclass, field

REFERENCE = "ref"


@dataclass(frozen=True, slots=True)
class BuiltIn:
    """A runtime also has a reproducer's template, `triage/templates/run_NAME.py.jinja`."""

    driver: str  # the module of `drivers/` that defines its `start`
    module: str = ""  # what the extra of the backend's name provides, if it needs one,
    package: str = ""  # and the package that holds it
    oracle_options: Mapping[str, str] = field(default_factory=dict)


BUILT_IN = {
    REFERENCE: BuiltIn("reference"),
    # Its optimiser has faults of its own.
    "onnxruntime": BuiltIn("onnxruntime_driver", oracle_options={"optimization": "none"}),
    "onnx-reference": BuiltIn("onnx_reference_driver"),
    "openvino": BuiltIn("openvino_driver", "openvino", "openvino"),
    "opencv": BuiltIn("opencv_driver", "cv2", "opencv-python-headless"),
    "tract": BuiltIn("tract_driver", "tract", "tract"),
}
