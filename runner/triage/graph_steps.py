"""The reducer's steps for a graph: dropping ever shorter runs of nodes."""

from collections.abc import Iterator
from dataclasses import dataclass

from onnx_conformance.cases.case import Case
from onnx_conformance.cases.models.graph import Part
from onnx_conformance.cases.tolerance.reference_case import part_case
from onnx_conformance.reports.results import Verdict


@dataclass(frozen=True)
class GraphCandidate:
    part: Part
    longest_run: int | None = None  # longer ones have been tried

    def case(self) -> Case:
        return part_case(self.part, *self.part.cut())

    def smaller(self) -> Iterator["GraphCandidate"]:
        nodes = self.part.nodes
        length = min(self.longest_run or len(nodes), len(nodes) // 2)
        while length:
            for end in range(len(nodes), 0, -length):
                rest = [*nodes[: max(end - length, 0)], *nodes[end:]]
                yield GraphCandidate(self.part.only(rest), length)
            length //= 2

    def manner(self, verdict: Verdict) -> object:
        """A fault shows in other ways as the nodes after it go."""
        return verdict["status"]
