"""Run as a program, this serves a backend that needs the project: `ref`, a module or a command."""

import gc
from collections.abc import Iterator, Sequence
from typing import Any

from onnx_conformance.runner.backends.driver import CaseBreaksSpec, ProgramFailed
from onnx_conformance.runner.backends.loading import start_driver
from onnx_conformance.runner.backends.spec import BackendError, BackendSpec
from onnx_conformance.runner.workers.messages import decode_values, encode_values
from onnx_conformance.runner.workers.server import Handler, Refusal, serve, settle_in


def _start(spec: BackendSpec) -> tuple[dict[str, str], Handler]:
    try:
        driver = start_driver(spec)
    except BackendError as error:
        raise Refusal("error", str(error)) from None
    if spec.is_reference:
        gc.freeze()  # its modules last, and would slow every collection and the exit

    def handle(model: bytes, _: Any, runs: Sequence[bytes]) -> Iterator[bytes]:
        try:
            outputs = driver.run(model, list(map(decode_values, runs)))
        except CaseBreaksSpec as error:
            raise Refusal("invalid", str(error)) from None
        except ProgramFailed as error:
            raise Refusal(error.status, str(error)) from None
        except BackendError as error:
            raise Refusal("stop", str(error)) from None
        yield b""
        yield from map(encode_values, outputs.by_data_set)

    return {"version": driver.version}, handle


if __name__ == "__main__":
    _spec = BackendSpec(**settle_in()["spec"])
    serve(lambda: _start(_spec))
