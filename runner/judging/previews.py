"""A few elements of a value as exact text, chosen so that the differing ones are in view."""

from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any

import numpy as np

from onnx_conformance.kernels.tensor import Tensor
from onnx_conformance.kernels.values import MapValue, SequenceValue, Value, describe
from onnx_conformance.reports.evidence import Preview, TensorPreview
from onnx_conformance.runner.judging.comparison import Difference, sorted_by_key
from onnx_conformance.runner.judging.element_errors import ElementErrors

_TENSORS = 4
_ELEMENTS = 32
_WORST = 5
_SEARCHED = 2**20
_TEXT = 200


def cut(text: str) -> str:
    return text if len(text) <= _TEXT else f"{text[:_TEXT]}… ({len(text)} characters)"


def element_text(element: Any) -> str:
    """Exact: the text reads back as the same element."""
    return cut(repr(element) if isinstance(element, str) else str(element))


def worst_positions(errors: ElementErrors) -> list[int]:
    found: list[tuple[float, int]] = []
    for span, block in errors.blocks():
        wrong = np.flatnonzero(block.wrong)
        worst = wrong[np.argsort(-block.ulps[wrong], kind="stable")[:_WORST]]
        found += zip(-block.ulps[worst], (worst + (span.start or 0)).tolist(), strict=True)
    return [position for _, position in sorted(found)[:_WORST]]


def _first_wrong(errors: ElementErrors) -> list[int]:
    start = int(errors.wrong.argmax())
    return [
        start + int(i) for i in np.flatnonzero(errors.wrong[start : start + _SEARCHED])[:_WORST]
    ]


def preview(
    value: Value, differences: Sequence[Difference], *, marked: Sequence[Difference] = ()
) -> Preview:
    """Values previewed with the same `differences` show the same positions."""
    tensors = dict(_tensors(value, ""))
    differing = {difference.path for difference in differences}
    chosen = set(sorted(tensors, key=lambda path: path not in differing)[:_TENSORS])
    shown = [
        _tensor(tensors[path], path, _errors_at(path, differences), _errors_at(path, marked))
        for path in tensors
        if path in chosen
    ]
    return Preview(summary=describe(value), tensor_count=len(tensors), tensors=shown)


def _tensors(value: Value, path: str) -> Iterator[tuple[str, Tensor]]:
    """With the paths that the comparison gives them."""
    if isinstance(value, SequenceValue):
        for index, item in enumerate(value.items):
            yield from _tensors(item, f"{path}[{index}]")
    elif isinstance(value, MapValue):
        entries = sorted_by_key(value)
        yield from ((f"{path}.keys", entries.keys), (f"{path}.values", entries.values))
    elif value is not None:
        yield path, value


def _errors_at(path: str, differences: Sequence[Difference]) -> list[ElementErrors]:
    return [each.errors for each in differences if each.path == path and each.errors]


def _tensor(
    tensor: Tensor, path: str, errors: Sequence[ElementErrors], marked: Sequence[ElementErrors]
) -> TensorPreview:
    flat = tensor.numpy().ravel()
    positions = _positions(flat.size, errors)
    shown = TensorPreview(
        path=path,
        summary=str(tensor),
        shape=list(tensor.shape),
        count=flat.size,
        positions=positions,
        values=[element_text(flat[position]) for position in positions],
    )
    if marked:
        shown["wrong"] = [position for position in positions if marked[0].wrong[position]]
    return shown


def _positions(count: int, errors: Sequence[ElementErrors]) -> list[int]:
    """Each side's worst elements and first wrong ones, and a run around the very first."""
    if count <= _ELEMENTS or not errors:
        return list(range(min(count, _ELEMENTS)))
    first = [_first_wrong(each) for each in errors]
    start = max(0, min(first[0][0] - 2, count - _ELEMENTS))
    wanted = chain(*map(worst_positions, errors), *first, range(start, start + _ELEMENTS))
    return sorted([each for each in dict.fromkeys(wanted) if each < count][:_ELEMENTS])
