"""A worker's process that answers one message at a time."""

import os
import select
import socket
import time
from collections.abc import Sequence
from contextlib import suppress
from typing import Literal

from onnx_conformance.runner.workers.fork_server import Fork

LENGTH_BYTES = 8
_KEPT_OUTPUT = 4000
_CHUNK = 1 << 16
_POLL_MILLISECONDS = 250  # how soon a death is noticed while a grandchild holds the socket open

State = Literal["waiting", "replied", "died", "timed out"]


def framed(message: bytes) -> bytes:
    return len(message).to_bytes(LENGTH_BYTES, "little") + message


class WorkerProcess:
    """Messages use a socket of their own, so nothing that the child prints can disturb them."""

    def __init__(self) -> None:
        self._socket, theirs = socket.socketpair()
        self._printed, printing = os.pipe()
        with theirs:
            self._process = Fork(theirs.fileno(), printing)
        os.close(printing)
        self._socket.setblocking(False)
        os.set_blocking(self._printed, False)
        self._unsent, self._received, self._output = memoryview(b""), bytearray(), b""
        self._seconds = 0.0
        self._is_killed = False
        self.state: State = "waiting"

    def expect(self, seconds: float, request: bytes) -> None:
        """Start to send a request; `wait_for` does the rest."""
        self.state, self._received = "waiting", bytearray()
        self._seconds = seconds
        self._read_output()
        self._output, self._unsent = b"", memoryview(framed(request))
        self._send()

    @property
    def reply(self) -> bytes:
        return bytes(memoryview(self._received)[LENGTH_BYTES:])

    @property
    def last_output(self) -> str:
        text = self._output.decode("utf-8", "replace").strip()
        return f"(cut) …{text}" if len(self._output) == _KEPT_OUTPUT else text

    @property
    def exit_code(self) -> int | None:
        """Negative for a signal, and None while it runs."""
        return self._process.exit_code()

    def kill(self) -> None:
        if self._is_killed:
            return
        self._is_killed = True
        self._process.kill()
        self._read_output()
        self._socket.close()
        os.close(self._printed)

    def _watch(self, poll: "select.poll") -> None:
        poll.register(self._socket, select.POLLIN | (select.POLLOUT if self._unsent else 0))
        poll.register(self._printed, select.POLLIN)

    def _advance(self, waited: float) -> None:
        has_exited = self.exit_code is not None
        self._read_output()
        self._send()
        is_open = self._receive()
        length = int.from_bytes(self._received[:LENGTH_BYTES], "little")
        if len(self._received) >= LENGTH_BYTES + length:
            self._read_output()  # what it printed just before
            self.state = "replied"
        elif has_exited or not is_open:
            self._process.exit_code(patience=2)  # let it finish dying, to learn how
            self.state = "died"
            self.kill()
        elif waited > self._seconds:
            self.state = "timed out"
            self.kill()

    def _send(self) -> None:
        if self._unsent:
            with suppress(BlockingIOError, ConnectionError):
                self._unsent = self._unsent[self._socket.send(self._unsent) :]

    def _receive(self) -> bool:
        try:
            while chunk := self._socket.recv(_CHUNK):
                self._received += chunk
        except BlockingIOError:
            return True
        except ConnectionError:
            pass
        return False

    def _read_output(self) -> None:
        with suppress(BlockingIOError):
            self._output = (self._output + os.read(self._printed, _CHUNK))[-_KEPT_OUTPUT:]


def wait_for(children: Sequence[WorkerProcess]) -> None:
    """Talk to the processes side by side, until none is waiting."""
    start = time.monotonic()
    while waiting := [child for child in children if child.state == "waiting"]:
        poll = select.poll()
        for child in waiting:
            child._watch(poll)
        poll.poll(_POLL_MILLISECONDS)
        for child in waiting:
            child._advance(time.monotonic() - start)
