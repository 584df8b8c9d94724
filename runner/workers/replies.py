"""Makes one answer of the replies to a load and its runs."""

import re
from collections.abc import Sequence

from onnx_conformance.kernels.errors import InvalidInput
from onnx_conformance.reports.results import Status
from onnx_conformance.runner.backends.answer import Answer, NoOutputs, Outputs
from onnx_conformance.runner.backends.declines import decline_in
from onnx_conformance.runner.backends.spec import BackendError, BackendSpec
from onnx_conformance.runner.workers.messages import decode_values
from onnx_conformance.runner.workers.printed import Printed
from onnx_conformance.runner.workers.process import ProtocolBroken, Reply

_STATUSES: dict[str, Status] = {"unsupported": "unsupported", "error": "error", "crash": "crash"}
_MESSAGE_LIMIT = 2000
_QUOTED = 200


def answer_of(spec: BackendSpec, replies: Sequence[Reply], printed: Printed) -> Answer:
    requests = range(replies[0].number, replies[-1].number + 1)
    try:
        if failed := next((reply for reply in replies if reply.kind != "ok"), None):
            return _failure(spec, failed, printed, requests)
        return Outputs([decode_values(reply.body) for reply in replies[1:]])
    except InvalidInput as error:
        return NoOutputs("error", _cut(f"its outputs cannot be read: {error}"))
    finally:
        printed.forget(requests)


def _failure(spec: BackendSpec, reply: Reply, printed: Printed, requests: range) -> NoOutputs:
    text = reply.body.decode("utf-8", "replace").strip()
    if reply.kind == "stop":
        raise BackendError(_cut(text))
    if reply.kind == "invalid" and spec.is_reference:  # no runtime may blame the case
        return NoOutputs("invalid", _cut(text))
    if (status := _STATUSES.get(reply.kind)) is None:
        raise ProtocolBroken(f"{reply.kind!r} is no kind of reply")
    if status == "error" and spec.declines_in_words and (reason := decline_in(text)):
        status, text = "unsupported", reason
    if status == "unsupported" and not spec.is_command:
        return NoOutputs(status, _cut(text) or "not implemented")
    # Some runtimes print the cause of an error, and a command has no other way to give it.
    output = printed.during(requests)
    if status == "crash":
        signal = re.fullmatch(r"it died of (.+)", text)
        return NoOutputs(status, _cut(text), output, signal[1] if signal else "")
    if spec.is_command and output:
        text = f"{text}: {output.splitlines()[-1][-_QUOTED:]}"
    return NoOutputs(status, _cut(text), output if status == "error" else "")


def _cut(text: str) -> str:
    return text if len(text) <= _MESSAGE_LIMIT else f"{text[:_MESSAGE_LIMIT]}… (cut)"
