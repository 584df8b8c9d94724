from pathlib import Path

from commands import read_run, run_pytest

from onnx_conformance.cases.selection import find_entry, select
from onnx_conformance.cases.suites import Query
from onnx_conformance.kernels.schema import contrib_schemas

BASELINE = Path(__file__).parents[3] / "baselines/onnxruntime-contrib.toml"


def test_the_cases_use_every_attribute_input_and_output():
    unused = {
        (schema.op, role, name)
        for schema in contrib_schemas().values()
        for role, names in enumerate(
            [schema.attributes, range(len(schema.inputs)), range(len(schema.outputs))]
        )
        for name in names
    }
    entries = select(Query(["contrib"]))
    for entry in entries:
        (node,) = entry.load().model.graph.node
        unused -= {(node.op_type, 0, each.name) for each in node.attribute}
        for role, names in enumerate([node.input, node.output], 1):
            unused -= {(node.op_type, role, index) for index, name in enumerate(names) if name}
    # It belongs to do_rotary, whose angles nothing defines.
    assert unused == {("Attention", 0, "rotary_embedding_dim")}
    assert len({entry.id for entry in entries}) == len(entries)


def test_a_case_is_found_by_its_id():
    assert find_entry("contrib/gelu_1_float_seed3-2").subject.domain == "com.microsoft"


def test_onnxruntime_differs_only_by_the_known_findings(tmp_path):
    options = "--onnx-suite=contrib", f"--onnx-baseline={BASELINE}", "--onnx-report=out"
    run_pytest(tmp_path, "--backend=onnxruntime", *options)
    results = read_run(tmp_path / "out")["results"]
    passing = {result["op"] for result in results if result["status"] == "pass"}
    assert passing == {op for _, op in contrib_schemas()}
