"""A backend in a process of its own, so that a crash or a hang costs one case."""

import json
import os
import sys
import tempfile
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from onnx_conformance.runner.backends.spec import BackendError, BackendSpec
from onnx_conformance.runner.workers.process import WorkerProcess, wait_for

# Starting a worker needs neither numpy nor onnx, so it can overlap with our own import of them.
if TYPE_CHECKING:
    from onnx_conformance.cases.case import Feeds
    from onnx_conformance.runner.backends.answer import Answer, NoOutputs

DEFAULT_TIMEOUT = 60.0
_START_SECONDS = 120.0
_QUOTED = 200


@dataclass(frozen=True, slots=True)
class Limits:
    seconds: float = DEFAULT_TIMEOUT
    memory_mb: int = 0  # 0 for no cap


class Worker:
    """Starts at once in the background, and again after each crash or hang."""

    def __init__(self, spec: BackendSpec, limits: Limits) -> None:
        self.spec, self._limits = spec, limits
        self.version = ""
        self._launch()

    def _launch(self) -> None:
        # A worker that crashes or is killed cannot remove its temporary files, so we do.
        self._scratch = tempfile.TemporaryDirectory(prefix="onnx-", ignore_cleanup_errors=True)
        setup = {
            "spec": asdict(self.spec),
            "memory_bytes": self._limits.memory_mb << 20,
            "folder": str(Path.cwd()),
            "path": list(filter(None, sys.path)),  # with pytest's additions, such as `pythonpath`
            "environment": os.environ
            | {"ORT_DISABLE_TELEMETRY": "1", "TMPDIR": self._scratch.name},
        }
        self._process = WorkerProcess()
        self._process.expect(max(_START_SECONDS, self._limits.seconds), json.dumps(setup).encode())
        self._is_ready, self._served = False, 0

    def await_start(self) -> None:
        """Raise BackendError if the backend cannot start."""
        from onnx_conformance.cases.storage.packing import Unpacker

        if self._is_ready and self._process.exit_code is not None:
            self.close()
            self._launch()
        if self._is_ready:
            return
        wait_for([self._process])
        if self._process.state == "replied":
            greeting = Unpacker(self._process.reply).header
        else:
            greeting = {"problem": f"it {self._ending()}\n{self._process.last_output}".strip()}
        if "problem" in greeting:
            self.close()
            raise self._cannot_start(greeting["problem"])
        self.version, self._is_ready = greeting["version"], True

    @property
    def is_running(self) -> bool:
        return self._is_ready and self._process.exit_code is None

    def close(self) -> None:
        self._process.kill()
        self._scratch.cleanup()

    def _cannot_start(self, problem: str) -> BackendError:
        return BackendError(f"the backend {self.spec.name!r} cannot start: {problem}")

    def _ending(self) -> str:
        if self._process.state == "timed out":
            return "did not answer in time"
        signal = self._signal()
        return f"died of {signal}" if signal else f"exited with {self._process.exit_code}"

    def _signal(self) -> str:
        from onnx_conformance.runner.backends.answer import signal_name

        return signal_name(self._process.exit_code)

    def _submit(self, request: bytes) -> None:
        self._process.expect(self._limits.seconds, request)
        self._served += 1

    def _answer(self, request: bytes) -> "Answer":
        from onnx_conformance.cases.storage.packing import Unpacker
        from onnx_conformance.runner.backends.answer import NoOutputs, Outputs

        process = self._process
        if process.state == "timed out":
            return NoOutputs(
                "timeout", f"no answer in {self._limits.seconds:g} s", process.last_output
            )
        if process.state == "died":
            crash = NoOutputs("crash", f"it {self._ending()}", process.last_output, self._signal())
            if self._served > 1 and not self._crashes_alone(request):
                doubt = "but not when run again in a new process: an earlier case may be the cause"
                return replace(crash, message=f"{crash.message}, {doubt}")
            return crash
        reply = Unpacker(process.reply)
        if "problem" in reply.header:
            raise self._cannot_start(reply.header["problem"])
        if "failure" in reply.header:
            return self._with_output(NoOutputs(**reply.header["failure"]))
        return Outputs(
            list(map(reply.values, reply.header["outputs"])), reply.header["lowered_opset"]
        )

    def _with_output(self, failure: "NoOutputs") -> "NoOutputs":
        """Some runtimes print the cause of an error, and a program has no other way to give it."""
        printed = self._process.last_output
        if self.spec.is_command and printed and failure.status != "crash":
            last_line = printed.splitlines()[-1][-_QUOTED:]
            failure = replace(failure, message=f"{failure.message}: {last_line}")
        return failure if failure.status == "unsupported" else replace(failure, last_output=printed)

    def _crashes_alone(self, request: bytes) -> bool:
        self.await_start()
        self._submit(request)
        wait_for([self._process])
        return self._process.state == "died"


class Request:
    """A model on its way through several workers at once. They never see expected values."""

    def __init__(self, workers: Sequence[Worker], model: bytes, feeds: "Feeds") -> None:
        from onnx_conformance.cases.storage.packing import Packer

        packer = Packer()
        packed = [packer.values(inputs) for inputs in feeds]
        self._request = packer.pack({"model": packer.blob(model), "feeds": packed})
        self._is_started = False
        self.workers = workers

    def start(self) -> None:
        if self._is_started:
            return
        for worker in self.workers:
            worker.await_start()
        for worker in self.workers:
            worker._submit(self._request)
        self._is_started = True

    def answers(self) -> list[tuple[BackendSpec, "Answer"]]:
        self.start()
        wait_for([worker._process for worker in self.workers])
        return [(worker.spec, worker._answer(self._request)) for worker in self.workers]
