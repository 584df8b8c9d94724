"""Judge outputs of the test's own making."""

from onnx_conformance.cases.models.building import as_value
from onnx_conformance.runner.backends.answer import Outputs
from onnx_conformance.runner.judging.judge import judge_answer


def verdict_on(case, *outputs, precision=None):
    return judge_answer(case, Outputs([tuple(map(as_value, outputs))]), precision).verdict


def status_of(case, *outputs, precision=None):
    return verdict_on(case, *outputs, precision=precision)["status"]
