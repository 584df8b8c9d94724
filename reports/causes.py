"""Divergences grouped by their likely cause, gravest first."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from onnx_conformance.reports.coverage import DEFAULT_DOMAIN, is_twin, tested_types
from onnx_conformance.reports.faults.outliers import describe_outlier
from onnx_conformance.reports.results import (
    DIFFERENCES,
    FAILING,
    STATUSES,
    Result,
    Status,
    Verdict,
)


@dataclass(frozen=True, slots=True)
class Cause:
    runtime: str
    is_oracle: bool
    op: str
    domain: str
    version: int
    types: str
    status: Status
    difference: str
    outlier: str
    # By case id: the place of its result in the run, the result, and the runtime's part of it.
    members: dict[str, tuple[int, Result, Verdict]] = field(default_factory=dict, compare=False)

    @property
    def operator(self) -> str:
        version = f"-{self.version}" if self.version else ""
        return f"{self.op}{version}" if self.op else "unreadable case"

    @property
    def label(self) -> str:
        return f"{self.status} in {self.difference}" if self.difference else self.status

    @property
    def who(self) -> str:
        return f"{self.runtime} (oracle)" if self.is_oracle else self.runtime

    @property
    def size(self) -> str:
        count = len(self.members)
        twins = sum(is_twin(result) for _, result, _ in self.members.values())
        return f"{count} case{'s' * (count != 1)}" + (f" ({twins} expanded)" if twins else "")

    @property
    def gravity(self) -> tuple[bool, int, int]:
        """A slight miss comes after everything else, an error included."""
        kind = next((i for i, each in enumerate(DIFFERENCES) if each == self.difference), 3)
        return self.difference == "precision", STATUSES.index(self.status), kind


def group_by_cause(results: Sequence[Result]) -> list[Cause]:
    causes: dict[Cause, Cause] = {}
    for index, result in enumerate(results):
        for runtime, is_oracle, verdict in _failures(result):
            cause = Cause(
                runtime,
                is_oracle,
                result["op"],
                result.get("domain", DEFAULT_DOMAIN),
                result.get("version", 0),
                ", ".join(tested_types(result)),
                verdict["status"],
                verdict.get("difference", ""),
                describe_outlier(result),
            )
            members = causes.setdefault(cause, cause).members
            members.setdefault(result["case"], (index, result, verdict))
    return sorted(
        causes, key=lambda c: (c.gravity, c.is_oracle, c.op, c.domain, c.version, c.types)
    )


def _failures(result: Result) -> Iterator[tuple[str, bool, Verdict]]:
    """One difference between two runtimes, or between both and the case, is one failure."""
    if result["status"] in FAILING:
        yield result["backend"], False, result
    if (oracle := result.get("oracle")) and oracle["status"] in FAILING:
        is_shared = oracle["status"] == result["status"] in ("mismatch", "invalid")
        if not is_shared or result.get("alone") == "all":
            yield oracle["name"], True, oracle
