"""The verdict on a runtime's answer to an input that breaks the spec."""

import re

from onnx_conformance.cases.case import Case
from onnx_conformance.kernels.values import describe
from onnx_conformance.reports.results import Verdict
from onnx_conformance.runner.backends.answer import Answer, Outputs

# What this tool or a driver says in the runtime's place.
_NOT_RAISED = re.compile(
    r"^its outputs cannot be read|^it broke the protocol|\bPython binding\b"
    r"|^test_data_set_0\Woutput_|run\(\) must return|the model has no output"
)
_OUTPUTS_NAMED = 4


def refusal_verdict(case: Case, answer: Answer) -> Verdict | None:
    """None if it neither answered nor refused. A decline is a refusal, since the twin ran."""
    if isinstance(answer, Outputs):
        outputs = ", ".join(map(describe, answer.by_data_set[0][:_OUTPUTS_NAMED])) or "nothing"
        said = f"it answers with {outputs}"
        if case.expectation.is_error:
            return Verdict(status="mismatch", message=f"{said}, where the spec calls it an error")
        return Verdict(
            status="disputed", message=f"{said}, for an input that breaks a rule. {case.rule}"
        )
    if answer.status in ("crash", "timeout") or answer.is_aftermath:
        return None
    if _NOT_RAISED.search(answer.message):
        return None
    return Verdict(status="pass", message=f"it refuses: {answer.message}")
