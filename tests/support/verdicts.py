"""Judge outputs of the test's own making, with the waiver that the case has."""

from onnx_conformance.cases.errata import find_waiver
from onnx_conformance.cases.node_model import as_value
from onnx_conformance.runner.assessment import assess
from onnx_conformance.runner.outcome import Answer


def status_of(name, case, *outputs):
    answer = Answer([tuple(map(as_value, outputs))])
    return assess(case, answer, find_waiver(name, case)).finding["status"]
