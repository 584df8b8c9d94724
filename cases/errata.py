"""The official cases whose stored values the spec does not back."""

from fnmatch import fnmatchcase

from onnx_conformance.cases.case import Case
from onnx_conformance.cases.waiver import Waiver

ERRATA: dict[str, Waiver] = {}


def find_waiver(name: str, case: Case) -> Waiver | None:
    return next((ERRATA[pattern] for pattern in ERRATA if fnmatchcase(name, pattern)), None)
