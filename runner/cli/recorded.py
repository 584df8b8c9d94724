"""What a command takes from a stored run, and what it does not."""

import argparse
import shlex
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from onnx_conformance.reports.results import Verdict
from onnx_conformance.runner.backends.spec import BackendSpec


def recorded_folders(verdicts: Sequence[Verdict]) -> list[Path]:
    words: set[str] = set()
    for verdict in verdicts:
        with suppress(ValueError):
            words.update(shlex.split(verdict.get("reproduce", "")))
    return sorted(Path(word.partition("=")[2]) for word in words if word.startswith("--cases="))


def is_typed(spec: BackendSpec, arguments: argparse.Namespace) -> bool:
    """A results file may come from anyone, so it cannot choose what code is run."""
    names = filter(None, (arguments.backend, arguments.oracle))
    return spec.name in (BackendSpec.parse(name).name for name in names)
