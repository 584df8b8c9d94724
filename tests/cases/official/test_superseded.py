import numpy as np
from backend_runs import NEG, X, text_case

from onnx_conformance.cases.models.building import as_value
from onnx_conformance.cases.official.superseded import corrections_after
from onnx_conformance.runner.backends.answer import Answer
from onnx_conformance.runner.judging.judge import assess


def test_a_correction_ends_with_the_release_that_made_it():
    assert "test_attention_?d_gqa*" in corrections_after("1.19.0")
    assert "test_attention_?d_gqa*" not in corrections_after("1.19.1")
    assert corrections_after("1.24.0") == {}


def test_a_superseded_case_still_catches_a_third_value():
    case, waiver = text_case(NEG, ([X], [X])), corrections_after("1.19.0")["test_adam_multiple"]
    outputs = {"pass": X, "disputed": -X, "mismatch": np.zeros_like(X)}
    for status, y in outputs.items():
        assert assess(case, Answer([(as_value(y),)]), waiver).finding["status"] == status
