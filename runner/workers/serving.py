"""Run as a program, this is the fork server. Each of its children is a worker."""

import faulthandler
import gc
import json
import os
import resource
import socket
import sys
import tempfile
import traceback
from dataclasses import asdict
from io import BufferedRWPair
from typing import Any

from onnx_conformance.cases.storage.packing import Packer, Unpacker
from onnx_conformance.runner.backends.answer import NoOutputs
from onnx_conformance.runner.backends.driver import (
    CaseBreaksSpec,
    Driver,
    LoweredRunFailed,
    ProgramFailed,
)
from onnx_conformance.runner.backends.loading import start_driver
from onnx_conformance.runner.backends.spec import BackendError, BackendSpec
from onnx_conformance.runner.workers.fork_server import fork_on_order
from onnx_conformance.runner.workers.process import LENGTH_BYTES, framed

_MESSAGE_LIMIT = 2000


def serve(channel: BufferedRWPair, spec: BackendSpec) -> None:
    try:
        driver = start_driver(spec)
    except Exception as error:
        problem = str(error) if isinstance(error, BackendError) else _message(error)
        _send(channel, Packer().pack({"problem": problem}))
        return
    _send(channel, Packer().pack({"version": driver.version}))
    while request := _receive(channel):
        _send(channel, _reply(driver, Unpacker(request)))


def _receive(channel: BufferedRWPair) -> bytes:
    """Empty once the socket is closed."""
    return channel.read(int.from_bytes(channel.read(LENGTH_BYTES), "little"))


def _send(channel: BufferedRWPair, message: bytes) -> None:
    channel.write(framed(message))
    channel.flush()


def _reply(driver: Driver, request: Unpacker) -> bytes:
    packer = Packer()
    feeds = [request.values(inputs) for inputs in request.header["feeds"]]
    try:
        answer = driver.run(bytes(request.blob(request.header["model"])), feeds)
    except NotImplementedError as refusal:
        failure = NoOutputs("unsupported", _cut(str(refusal)) or "not implemented")
    except CaseBreaksSpec as error:
        failure = NoOutputs("invalid", _cut(str(error)))
    except LoweredRunFailed as error:
        failure = NoOutputs("error", _message(error.__cause__ or error), lowered_opset=error.opset)
    except ProgramFailed as error:
        failure = error.failure
    except BackendError as error:
        return packer.pack({"problem": str(error)})
    except (SystemExit, KeyboardInterrupt):
        raise
    except BaseException as error:  # a Rust panic is no Exception
        failure = NoOutputs("error", _message(error))
    else:
        outputs = [packer.values(each) for each in answer.by_data_set]
        return packer.pack({"outputs": outputs, "lowered_opset": answer.lowered_opset})
    return packer.pack({"failure": asdict(failure)})


def _message(error: BaseException) -> str:
    text = "".join(traceback.format_exception_only(error)).strip()
    return _cut(text.removeprefix(f"{type(error).__module__}."))


def _cut(text: str) -> str:
    return text if len(text) <= _MESSAGE_LIMIT else f"{text[:_MESSAGE_LIMIT]}… (cut)"


def _settle_in(setup: dict[str, Any]) -> BackendSpec:
    """Take on the surroundings of the process that ordered this child."""
    os.chdir(setup["folder"])
    os.environ.clear()
    os.environ.update(setup["environment"])
    sys.path[:], sys.argv[1:], tempfile.tempdir = setup["path"], [], None
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    if limit := setup["memory_bytes"]:
        resource.setrlimit(resource.RLIMIT_DATA, (limit, limit))
    faulthandler.enable(all_threads=False)
    return BackendSpec(**setup["spec"])


def main(orders: int) -> None:
    gc.freeze()  # or each child's collector would touch, and so copy, every imported page
    connection = fork_on_order(socket.socket(fileno=orders))
    with connection.makefile("rwb") as channel:
        if setup := _receive(channel):
            serve(channel, _settle_in(json.loads(setup)))


if __name__ == "__main__":
    main(int(sys.argv[1]))
