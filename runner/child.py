"""Run as a program: serves one backend over a socket until the socket closes."""

import faulthandler
import json
import os
import resource
import socket
import sys
import traceback
from dataclasses import asdict
from typing import BinaryIO

from onnx_conformance.cases.packing import Packer, Unpacker
from onnx_conformance.runner.backends.adapter import (
    Adapter,
    CaseBreaksSpec,
    LoweredRunFailed,
    ProgramFailed,
)
from onnx_conformance.runner.backends.loading import start_adapter
from onnx_conformance.runner.backends.spec import BackendError, BackendSpec
from onnx_conformance.runner.outcome import NoAnswer
from onnx_conformance.runner.process import LENGTH_BYTES, die_with_parent, framed

_MESSAGE_LIMIT = 2000


def serve(channel: BinaryIO, spec: BackendSpec) -> None:
    try:
        adapter = start_adapter(spec)
    except Exception as error:
        problem = str(error) if isinstance(error, BackendError) else _message(error)
        _send(channel, Packer().pack({"problem": problem}))
        return
    _send(channel, Packer().pack({"version": adapter.version}))
    while prefix := channel.read(LENGTH_BYTES):
        _send(channel, _reply(adapter, Unpacker(channel.read(int.from_bytes(prefix, "little")))))


def _send(channel: BinaryIO, message: bytes) -> None:
    channel.write(framed(message))
    channel.flush()


def _reply(adapter: Adapter, request: Unpacker) -> bytes:
    packer = Packer()
    feeds = [request.values(inputs) for inputs in request.header["feeds"]]
    try:
        answer = adapter.run(bytes(request.blob(request.header["model"])), feeds)
    except NotImplementedError as refusal:
        failure = NoAnswer("unsupported", _cut(str(refusal)) or "not implemented")
    except CaseBreaksSpec as error:
        failure = NoAnswer("invalid", _cut(str(error)))
    except LoweredRunFailed as error:
        failure = NoAnswer("error", _message(error.__cause__ or error), lowered_opset=error.opset)
    except ProgramFailed as error:
        failure = error.failure
    except BackendError as error:
        return packer.pack({"problem": str(error)})
    except (SystemExit, KeyboardInterrupt):
        raise
    except BaseException as error:  # a Rust panic is no Exception
        failure = NoAnswer("error", _message(error))
    else:
        outputs = [packer.values(each) for each in answer.outputs]
        return packer.pack({"outputs": outputs, "lowered_opset": answer.lowered_opset})
    return packer.pack({"failure": asdict(failure)})


def _message(error: BaseException) -> str:
    text = "".join(traceback.format_exception_only(error)).strip()
    return _cut(text.removeprefix(f"{type(error).__module__}."))


def _cut(text: str) -> str:
    return text if len(text) <= _MESSAGE_LIMIT else f"{text[:_MESSAGE_LIMIT]}… (cut)"


def main(descriptor: str, spec: str, memory_bytes: str, user_path: str) -> None:
    die_with_parent()
    # A program that the backend starts may be another Python, which our path would break.
    del os.environ["PYTHONPATH"]
    if user_path:
        os.environ["PYTHONPATH"] = user_path
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    if limit := int(memory_bytes):
        resource.setrlimit(resource.RLIMIT_DATA, (limit, limit))
    faulthandler.enable(all_threads=False)
    sys.argv[1:] = []
    connection = socket.socket(fileno=int(descriptor))
    connection.set_inheritable(False)
    with connection.makefile("rwb") as channel:
        serve(channel, BackendSpec(**json.loads(spec)))  # type: ignore[arg-type]


if __name__ == "__main__":
    main(*sys.argv[1:])
