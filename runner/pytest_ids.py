"""The ids under which pytest knows our cases."""

import re

ID_ROOT = "onnx-conformance"
# In a subfolder pytest prints ids with a relative path before them.
_PASTED_ID = re.compile(rf"(?:[^:]*/)?({ID_ROOT}::(.+?)(?:::(.+))?)")


def pasted_id(argument: str) -> re.Match[str] | None:
    """The groups are the whole id, its backend and, if there is one, its case."""
    return _PASTED_ID.fullmatch(argument)


def id_part(text: str) -> str:
    """pytest gives brackets and double colons a meaning of their own."""
    text = text.replace("[", "(").replace("]", ")").replace("::", ":")
    return text if text.isprintable() else ascii(text)[1:-1]


def backend_id(backend: str) -> str:
    return f"{ID_ROOT}::{id_part(backend)}"


def case_id(backend: str, case: str) -> str:
    return f"{backend_id(backend)}::{id_part(case)}"
