"""Judge outputs of the test's own making, with the waiver that the case has."""

from onnx_conformance.cases.models.building import as_value
from onnx_conformance.cases.official.errata import find_waiver
from onnx_conformance.runner.backends.answer import Answer
from onnx_conformance.runner.judging.judge import assess


def status_of(name, case, *outputs):
    answer = Answer([tuple(map(as_value, outputs))])
    return assess(case, answer, find_waiver(name, case)).finding["status"]
