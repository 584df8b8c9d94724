"""Turns the plugin on in this checkout, also where pytest's plugin autoloading is off."""

import os

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

pytest_plugins = ["onnx_conformance.runner.plugin"]
