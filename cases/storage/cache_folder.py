"""Where caches are kept."""

import os
from pathlib import Path

import platformdirs

CACHE_VARIABLE = "ONNX_CONFORMANCE_CACHE"


def cache_folder() -> Path:
    return Path(os.environ.get(CACHE_VARIABLE) or platformdirs.user_cache_dir("onnx-conformance"))
