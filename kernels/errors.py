"""The two ways in which the reference declines to answer, and its limits."""

import math
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

MAX_ELEMENTS = 2**30
MAX_RANK = 32
MAX_INLINED_NODES = 100_000  # that function calls add to a model
MAX_DEPTH = 30  # of subgraphs and function calls; protobuf itself gives up just above this


class InvalidInput(ValueError):
    """A model or a value cannot be read, breaks the spec or is past a limit."""


class Unsupported(NotImplementedError):
    """The input may be valid, but there is no implementation for it."""


def require(condition: object, rule: str) -> None:
    """Refuse the input unless `condition` holds. `rule` says what the spec demands."""
    if not condition:
        raise InvalidInput(rule)


def checked_shape(dims: Iterable[int]) -> tuple[int, ...]:
    """`dims` as a shape that is safe to allocate."""
    shape = tuple(map(int, dims))
    if len(shape) > MAX_RANK:
        raise InvalidInput(f"rank {len(shape)} is past the limit of {MAX_RANK}")
    if shape and min(shape) < 0:
        raise InvalidInput(f"shape {list(shape)} has a negative dimension")
    if math.prod(filter(None, shape)) > MAX_ELEMENTS:
        raise InvalidInput(f"shape {list(shape)} is past the limit of {MAX_ELEMENTS:,} elements")
    return shape


@contextmanager
def blaming(culprit: object) -> Iterator[None]:
    """Name the file, tensor or attribute that a refusal is about."""
    try:
        yield
    except InvalidInput as error:
        raise InvalidInput(f"{culprit}: {error}") from None
