import json
import re
import shutil

import numpy as np
import onnx
import pytest
from backend_runs import NEG, X, text_case, write_cases

from onnx_conformance.cases.case import DiscoveryError, Tolerance
from onnx_conformance.cases.storage.folders import folder_entries, read_case
from onnx_conformance.kernels.datatypes import DataType
from onnx_conformance.kernels.errors import InvalidInput

DATA = "test_data_set_0"


@pytest.fixture
def case(tmp_path):
    write_cases(tmp_path, neg=text_case(NEG, ([X], [-X])))
    return tmp_path / "cases/neg"


def tensor_bytes(array):
    return onnx.numpy_helper.from_array(array).SerializeToString()


def test_inputs_bind_by_number_and_skip_initializers(tmp_path):
    names = [f"x{i}" for i in range(12)]
    declared = ", ".join(f"float {name}" for name in ("w", *names))
    graph = f"({declared}) => (float y) <float w = {{1}}> {{y = Sum(w, {', '.join(names)})}}"
    inputs = list(np.arange(12, dtype=np.float32))
    write_cases(tmp_path, many=text_case(graph, *[(inputs, [np.float32(67)])] * 2))
    data_sets = read_case(tmp_path / "cases/many").data_sets
    assert [[x.numpy() for x in data.inputs] for data in data_sets] == [inputs, inputs]


def test_files_as_users_save_them(case):
    (case / "model.onnx").rename(case / "Model.ONNX")
    (case / DATA / "input_0.pb").rename(case / DATA / "Input_0.PB")
    (case / "data.json").write_bytes(b'\xef\xbb\xbf\r\n{"RTOL": 0.5,\r\n "atol": 1}\r\n')
    for stray in (".DS_Store", "notes.txt", f"{DATA}/input_0.pb.bak", f"{DATA}/._input_0.pb"):
        (case / stray).write_text("stray")
    shutil.copytree(case, case.parent / "__MACOSX/neg")
    (entry,) = folder_entries([case.parent, case])
    assert (entry.id, entry.subject.op) == ("cases/neg", "Neg")
    assert entry.load().expectation.tolerance == Tolerance(0.5, 1)


def test_ids_are_longer_only_where_they_would_clash(case, tmp_path):
    for copy in ("old/cases/neg", "old/cases/other"):
        shutil.copytree(case, tmp_path / copy)
    (tmp_path / "old/loop").symlink_to(tmp_path)
    assert {entry.id for entry in folder_entries([tmp_path])} == {
        f"{tmp_path.name}/cases/neg",
        "old/cases/neg",
        "cases/other",
    }


def test_bfloat16_stored_as_uint16(tmp_path):
    bits = np.uint16([0x3F80])
    graph = "(bfloat16[1] x) => (bfloat16[1] y) {y = Identity(x)}"
    write_cases(tmp_path, old=text_case(graph, ([bits], [bits])))
    (expected,) = read_case(tmp_path / "cases/old").data_sets[0].expected
    assert expected.view(DataType.BFLOAT16).tolist() == [1]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("model.onnx", None, "missing"),
        ("model.onnx", b"", "no graph"),
        ("model.onnx", text_case(NEG).model_bytes[:20], "truncated"),
        ("model.onnx", text_case(NEG.replace("Neg(x)", "Neg(z)")).model_bytes, "before being"),
        ("model.onnx", text_case(NEG).model_bytes.replace(b"Neg", b"N\xffg"), "not valid UTF-8"),
        ("model.onnx", text_case(NEG, opset=-(2**40)).model_bytes, "no opset version"),
        ("model.onnx", onnx.printer.to_text(text_case(NEG).model).encode(), "format's suffix"),
        (DATA, None, "missing"),
        (f"{DATA}/input_0.pb", None, "missing"),
        (f"{DATA}/input_0.pb", tensor_bytes(X)[:-3], "truncated"),
        (f"{DATA}/input_0.pb", tensor_bytes(X.astype(np.int8)), "does not fit"),
        (f"{DATA}/input_1.pb", tensor_bytes(X), "only 1 inputs"),
        (f"{DATA}/output_0.pb", b"", "not an ONNX data type"),
        (f"{DATA}/output_0.pb", tensor_bytes(X).replace(b"\x08\x02", b"\x08\x03"), "12 bytes"),
        ("data.json", b"{", "not valid JSON"),
        ("data.json", b'{"rtol": "loose"}', "rtol must be"),
        ("data.json", b'{"atol": Infinity}', "atol must be"),
        ("data.json", b'{"rtol": 1%s}' % (b"0" * 400), "rtol must be"),
        ("data.json", b'{"onnx_conformance": {"expected_from": "ref."}}', "must be ref, stored or"),
        ("data.json", b'{"rtol": 0.1, "rtol": 0.5}', "given twice"),
        ("data.json", json.dumps({"onnx_conformance": {"format_version": 2}}).encode(), "newer"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_damaged_case_is_listed_and_names_its_file(case, name, content, cause):
    if content is not None:
        (case / name).write_bytes(content)
    else:
        (case / name).rename(case / "moved")
    (entry,) = folder_entries([case.parent])
    with pytest.raises(InvalidInput, match=f"{re.escape(str(case / name))}: .*{cause}"):
        entry.load()


def test_a_tensor_does_not_pass_for_an_empty_sequence(tmp_path):
    graph = "(float[2] x) => (seq(float[2]) y) {y = SequenceConstruct(x)}"
    write_cases(tmp_path, seq=text_case(graph, ([X], [X])))
    with pytest.raises(InvalidInput, match=r"output_0\.pb"):
        read_case(tmp_path / "cases/seq")


def test_external_data_is_inlined_unless_it_lies_outside(tmp_path):
    graph = "(float[2] x) => (float[2] y) {y = Add(x, w)}"
    write_cases(tmp_path, add=text_case(graph, ([X], [2 * X])))
    folder = tmp_path / "cases/add"
    model = onnx.load(folder / "model.onnx")
    model.graph.initializer.append(onnx.numpy_helper.from_array(X, "w"))
    onnx.save(
        model, folder / "model.onnx", save_as_external_data=True, location="w", size_threshold=0
    )
    assert read_case(folder).model.graph.initializer[0].raw_data == X.tobytes()
    (folder / "w").rename(tmp_path / "w")
    (folder / "w").symlink_to(tmp_path / "w")
    with pytest.raises(InvalidInput, match=r"model\.onnx: tensor 'w': .* outside the folder"):
        read_case(folder)


def test_a_wrong_path(tmp_path):
    with pytest.raises(DiscoveryError, match="does not exist"):
        folder_entries([tmp_path / "absent"])
    with pytest.raises(DiscoveryError, match="holds no case"):
        folder_entries([tmp_path])


@pytest.mark.parametrize("suffix", ["onnxtxt", "textproto", "json"])
def test_a_model_in_text_is_read_as_saved_on_windows_and_refused_if_damaged(case, suffix):
    path = case / f"model.{suffix}"
    onnx.save(onnx.load(case / "model.onnx"), path)
    (case / "model.onnx").unlink()
    text = path.read_bytes()
    path.write_bytes(b"\xef\xbb\xbf" + text.replace(b"\n", b"\r\n"))
    assert read_case(case).model.graph.node[0].op_type == "Neg"
    path.write_bytes(text[:-5])
    with pytest.raises(InvalidInput, match=f"not a model in the {suffix} format"):
        read_case(case)
