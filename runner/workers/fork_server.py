"""Starts workers by forking a process that has imported numpy and onnx, and no runtime.

Those imports take about a second, which every backend and every restart would otherwise pay.
Each child gets a supervisor, which reports how it ended, and kills its whole process group when the
other end of its control socket closes. So not even a killed pytest leaves anything behind.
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


class ForkServer:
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


_fork_server = cache(ForkServer)


class Fork:
    """A child that talks on `channel` and prints to `output`, as its starter sees it."""

    def __init__(self, channel: int, output: int) -> None:
        if _fork_server().process.poll() is not None:
            _fork_server.cache_clear()
        self._control, theirs = socket.socketpair()
        with theirs:
            socket.send_fds(_fork_server().orders, [b"\0"], [channel, output, theirs.fileno()])
        self._exit_code: int | None = None
        self._ending = select.poll()
        self._ending.register(self._control, select.POLLIN)

    def exit_code(self, patience: float | None = 0) -> int | None:
        """Negative for a signal, and None if it still runs after `patience` seconds."""
        if self._exit_code is None and self._ending.poll(patience and patience * 1000):
            with self._control, self._control.makefile("rb") as supervisor:
                code = supervisor.read()
            self._exit_code = int.from_bytes(code, signed=True) if code else -signal.SIGKILL
        return self._exit_code

    def kill(self) -> None:
        if self._exit_code is None:
            with suppress(OSError):
                self._control.shutdown(socket.SHUT_WR)
            self.exit_code(patience=None)


def fork_on_order(orders: socket.socket) -> socket.socket:
    """The fork server's loop. It returns only in a new child, with that child's channel."""
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # supervisors need no reaping
    while descriptors := socket.recv_fds(orders, 1, 3)[1]:
        if os.fork() == 0:
            orders.close()
            signal.signal(signal.SIGCHLD, signal.SIG_DFL)
            return _fork_supervised(*descriptors)
        for descriptor in descriptors:
            os.close(descriptor)
    sys.exit()


def _fork_supervised(channel: int, output: int, control: int) -> socket.socket:
    child = os.fork()
    with suppress(OSError):  # both do it, since either may run first
        os.setpgid(child, child)
    if child == 0:
        os.dup2(output, sys.stdout.fileno())
        os.dup2(output, sys.stderr.fileno())
        os.close(output)
        os.close(control)
        os.set_inheritable(channel, False)
        return socket.socket(fileno=channel)
    try:
        os.close(channel)
        os.close(output)
        _supervise(child, control)
    finally:
        os._exit(0)


def _supervise(child: int, control: int) -> None:
    def kill_group() -> None:
        with suppress(OSError):
            os.killpg(child, signal.SIGKILL)

    def watch() -> None:
        with suppress(OSError):
            os.read(control, 1)
        kill_group()
        with suppress(OSError):  # it may have left its group
            os.kill(child, signal.SIGKILL)

    threading.Thread(target=watch, daemon=True).start()
    code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    kill_group()
    os.write(control, code.to_bytes(_CODE_BYTES, signed=True))
