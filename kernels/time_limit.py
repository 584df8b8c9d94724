"""A limit on the time of each node, for a caller that has no process to kill."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass


class OutOfTime(Exception):
    """Not an InvalidInput, which callers take for the model's fault and step over."""


@dataclass(slots=True)
class Clock:
    """Subgraphs and function bodies count towards their node's time, and check it."""

    seconds: float
    _node: str | None = None
    _deadline: float = 0

    @contextmanager
    def timing(self, node: str) -> Iterator[None]:
        if self._node is not None:
            yield
            return
        self._node, self._deadline = node, time.monotonic() + self.seconds
        try:
            yield
        finally:
            self._node = None

    def check(self) -> None:
        if self._node is not None and time.monotonic() > self._deadline:
            raise OutOfTime(f"the reference did not finish {self._node} in {self.seconds:g} s")


CLOCK = ContextVar[Clock | None]("clock", default=None)


@contextmanager
def time_limit(seconds: float) -> Iterator[None]:
    token = CLOCK.set(Clock(seconds))
    try:
        yield
    finally:
        CLOCK.reset(token)
