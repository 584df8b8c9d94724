"""The versions that results depend on."""

import platform
from importlib.metadata import version


def environment() -> dict[str, str]:
    packages = ("onnx", "onnx-conformance", "numpy", "ml_dtypes")
    return {name: version(name) for name in packages} | {
        "python": platform.python_version(),
        "platform": f"{platform.system()} {platform.machine()}",
    }
