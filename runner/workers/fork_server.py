"""Starts children by forking a process that has imported numpy and onnx, and no runtime.

Those imports take about a second, which every backend and every restart would otherwise pay.
Each child gets a keeper, which reports how it ended, and kills its whole process group when the
other end of the lifeline closes. So not even a killed pytest leaves anything behind.
"""

import atexit
import os
import select
import signal
import socket
import subprocess
import sys
import threading
from contextlib import suppress
from functools import cache

_CODE_BYTES = 4


class Nursery:
    def __init__(self) -> None:
        # The parallelism is across processes; a BLAS pool in each would only contend.
        environment = {"OPENBLAS_NUM_THREADS": "1", **os.environ}
        environment["PYTHONPATH"] = os.pathsep.join(filter(None, sys.path))
        self.orders, theirs = socket.socketpair()
        with theirs:
            self.process = subprocess.Popen(
                [sys.executable, "-P", "-u", "-m", f"{__package__}.serving", str(theirs.fileno())],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
                env=environment,
                start_new_session=True,  # out of Ctrl-C's reach: we decide when it ends
            )
        atexit.register(self._close)

    def _close(self) -> None:
        self.orders.close()
        self.process.kill()
        self.process.wait()


_nursery = cache(Nursery)


class Fork:
    """A child that talks on `channel` and prints to `output`, as its starter sees it."""

    def __init__(self, channel: int, output: int) -> None:
        if _nursery().process.poll() is not None:
            _nursery.cache_clear()
        self._lifeline, theirs = socket.socketpair()
        with theirs:
            socket.send_fds(_nursery().orders, [b"\0"], [channel, output, theirs.fileno()])
        self._exit_code: int | None = None
        self._ending = select.poll()
        self._ending.register(self._lifeline, select.POLLIN)

    def exit_code(self, patience: float | None = 0) -> int | None:
        """Negative for a signal, and None if it still runs after `patience` seconds."""
        if self._exit_code is None and self._ending.poll(patience and patience * 1000):
            with self._lifeline, self._lifeline.makefile("rb") as keeper:
                code = keeper.read()
            self._exit_code = int.from_bytes(code, signed=True) if code else -signal.SIGKILL
        return self._exit_code

    def kill(self) -> None:
        if self._exit_code is None:
            with suppress(OSError):
                self._lifeline.shutdown(socket.SHUT_WR)
            self.exit_code(patience=None)


def fork_on_order(orders: socket.socket) -> socket.socket:
    """The nursery's loop. It returns only in a new child, with that child's channel."""
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # keepers need no reaping
    while descriptors := socket.recv_fds(orders, 1, 3)[1]:
        if os.fork() == 0:
            orders.close()
            signal.signal(signal.SIGCHLD, signal.SIG_DFL)
            return _fork_kept_child(*descriptors)
        for descriptor in descriptors:
            os.close(descriptor)
    sys.exit()


def _fork_kept_child(channel: int, output: int, lifeline: int) -> socket.socket:
    child = os.fork()
    with suppress(OSError):  # both do it, since either may run first
        os.setpgid(child, child)
    if child == 0:
        os.dup2(output, sys.stdout.fileno())
        os.dup2(output, sys.stderr.fileno())
        os.close(output)
        os.close(lifeline)
        os.set_inheritable(channel, False)
        return socket.socket(fileno=channel)
    try:
        os.close(channel)
        os.close(output)
        _keep(child, lifeline)
    finally:
        os._exit(0)


def _keep(child: int, lifeline: int) -> None:
    def kill_group() -> None:
        with suppress(OSError):
            os.killpg(child, signal.SIGKILL)

    def watch() -> None:
        with suppress(OSError):
            os.read(lifeline, 1)
        kill_group()
        with suppress(OSError):  # it may have left its group
            os.kill(child, signal.SIGKILL)

    threading.Thread(target=watch, daemon=True).start()
    code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    kill_group()
    os.write(lifeline, code.to_bytes(_CODE_BYTES, signed=True))
