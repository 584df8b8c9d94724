"""Writing files without losing anyone's."""

import os
from pathlib import Path


class ReportError(Exception):
    """A stored file cannot be read or written. The message names it."""


def write_atomically(path: Path, content: str | bytes) -> None:
    """A reader sees the old file or the new one, never a part."""
    path = path.resolve()
    draft = path.with_name(f".{path.name}.{os.getpid()}.draft")
    data = content.encode("utf-8", "backslashreplace") if isinstance(content, str) else content
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            draft.write_bytes(data)
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise ReportError(f"cannot write {path}: {error.strerror}") from None


def require_replaceable(path: Path, marker: str) -> None:
    """Refuse to replace a file unless it bears, near its start, the marker that ours do."""
    try:
        with path.open("rb") as file:
            start = file.read(1024)
    except FileNotFoundError:
        return
    except OSError as error:
        raise ReportError(f"cannot write {path}: {error.strerror}") from None
    if start and marker.encode() not in start:
        raise ReportError(f"{path} is not from onnx-conformance; move it or choose another folder")
