"""Git LFS pointers, which a checkout has in place of the large files that it did not fetch."""

from pathlib import Path

from onnx_conformance.kernels.errors import require

_START = b"version https://git-lfs.github.com/spec/"


def refuse_pointer(path: Path) -> None:
    """The caller names the file in errors."""
    with path.open("rb") as file:
        is_pointer = file.read(len(_START)) == _START
    require(not is_pointer, "it is a Git LFS pointer; `git lfs pull` fetches the file itself")
