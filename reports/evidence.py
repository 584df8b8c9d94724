"""What a result keeps about a divergence. Numbers are text, so that all of them survive JSON."""

from typing import NotRequired, TypedDict


class NodeSummary(TypedDict):
    op: str
    inputs: list[str]
    outputs: list[str]
    attributes: dict[str, str]


class WrongElement(TypedDict):
    index: list[int]
    expected: str
    actual: str
    absolute: str
    relative: str
    ulp: str


class OutputError(TypedDict):
    """How one runtime's output differs from the expected one."""

    message: str
    worst: NotRequired[list[WrongElement]]
    max_absolute: NotRequired[str]
    max_relative: NotRequired[str]
    max_ulp: NotRequired[str]


class InputEvidence(TypedDict):
    name: str
    summary: str


class OutputEvidence(TypedDict):
    name: str
    backend_error: NotRequired[OutputError]
    oracle_error: NotRequired[OutputError]


class Evidence(TypedDict):
    rule: str
    data_set: int
    tolerance: str
    nodes: list[NodeSummary]
    node_count: int
    inputs: list[InputEvidence]
    outputs: list[OutputEvidence]
