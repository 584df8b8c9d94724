"""Known failures, in a TOML file that people edit too. docs/ci.md describes it."""

import tomllib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from onnx_conformance.reports.files import ReportError
from onnx_conformance.reports.results import STATUSES, Result
from onnx_conformance.reports.text import printable

FORMAT_VERSION = 1
_LISTED = 20


@dataclass(frozen=True, slots=True)
class Known:
    status: str
    reason: str = ""


@dataclass(frozen=True, slots=True)
class Baseline:
    """A case with no entry is expected to pass."""

    path: Path
    text: str
    entries: Mapping[tuple[str, str], Known]  # by backend and case

    @classmethod
    def read(cls, path: Path, may_be_missing: bool = False) -> Self:
        if not path.exists():
            if may_be_missing:
                return cls(path, "", {})
            raise ReportError(f"{path} does not exist; --onnx-update-baseline creates it")
        try:
            text = path.read_text(encoding="utf-8-sig")
            return cls(path, text, dict(_entries(tomllib.loads(text))))
        except OSError as error:
            raise ReportError(f"{path}: {error.strerror}") from None
        except ValueError as error:
            raise ReportError(f"{path} is not a valid baseline: {error}") from None

    def _known(self, result: Result) -> Known:
        return self.entries.get((result["backend"], result["case"]), Known("pass"))

    def regression(self, result: Result) -> str | None:
        """How the result breaks the baseline, if it does. A fixed case does not."""
        known = self._known(result).status
        if result["status"] in ("pass", known):
            return None
        return f"{self.path.name} expects {known}, but the status is {result['status']}"

    def known_failure(self, result: Result) -> str:
        reason = self._known(result).reason
        return f"known {result['status']}" + (f": {reason}" if reason else "")

    def outdated_lines(
        self, results: Sequence[Result], stale: Mapping[str, Sequence[str]]
    ) -> Iterator[str]:
        """The entries that now pass, and those whose case no longer exists."""
        passes = ((r["backend"], r["case"]) for r in results if r["status"] == "pass")
        groups = {
            "fixed": [key for key in passes if key in self.entries],
            "stale": [(backend, case) for backend, cases in stale.items() for case in cases],
        }
        for word, keys in groups.items():
            if keys:
                yield f"baseline: {len(keys)} {word}, which --onnx-update-baseline removes:"
            yield from (printable(f"  {word}: {case} on {name}") for name, case in keys[:_LISTED])
            if len(keys) > _LISTED:
                yield f"  and {len(keys) - _LISTED} more"


def _entries(document: Mapping[str, Any]) -> Iterator[tuple[tuple[str, str], Known]]:
    if not document:
        return
    version = document.get("format_version")
    if type(version) is not int:
        raise ValueError(f"it does not start with format_version = {FORMAT_VERSION}")
    if version > FORMAT_VERSION:
        raise ValueError(f"format_version {version} needs a newer onnx-conformance")
    for backend, table in document.items():
        if backend == "format_version":
            continue
        if not isinstance(table, dict):
            raise ValueError(f"{backend!r} must stand under a [backend] heading")
        for case, entry in table.items():
            yield (backend, case), _known(case, entry)


def _known(case: str, entry: Any) -> Known:
    fields = entry if isinstance(entry, dict) else {"status": entry}
    status = str(fields.get("status")).strip().lower()
    allowed = [each for each in STATUSES if each != "pass"]
    if status not in allowed:
        raise ValueError(f"the status of {case!r} must be one of {', '.join(allowed)}")
    return Known(status, str(fields.get("reason", "")))
