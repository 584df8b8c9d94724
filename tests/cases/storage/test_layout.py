"""Case folders as people keep them, through one real run and through the commands."""

import shutil

import numpy as np
import onnx
import pytest
from backend_runs import NEG, X, text_case, write_cases
from commands import by_name, run_pytest

from onnx_conformance.runner.cli import main

DATA = "test_data_set_0"
INPUT, OUTPUT = f"{DATA}/input_0.pb", f"{DATA}/output_0.pb"
POINTER = f"version https://git-lfs.github.com/spec/v1\noid sha256:{'0' * 64}\nsize 8\n"
PAIR = "(float[2] a, float[2] b) => (float[2] d, float[2] s) {d = Sub(a, b)  s = Add(a, b)}"
MIXED = """(seq(float[2]) s, int64 i) => (float[2] y, seq(float[2]) t)
           {y = SequenceAt(s, i)  t = SequenceInsert(s, y)}"""

# Each is a list of moves, after which the stored output still decides.
READ = {
    "no_number": [(OUTPUT, f"{DATA}/output.pb")],
    "no_underscore": [(OUTPUT, f"{DATA}/output0.pb"), (INPUT, f"{DATA}/Input-0.pb")],
    "by_name": [(OUTPUT, f"{DATA}/output_y.pb")],
    "bare_names": [(OUTPUT, f"{DATA}/y.pb"), (INPUT, f"{DATA}/x.npy")],
    "numpy": [(OUTPUT, f"{DATA}/output_0.npy")],
    "short_folder": [(DATA, "test_data_0")],
    "named_folder": [(DATA, "test_data_set_big"), ("model.onnx", "zoo-7.onnx")],
    "flat": [(INPUT, "input_0.pb"), (OUTPUT, "output_0.pb"), (DATA, "empty")],
    **{
        f"text_{suffix}": [("model.onnx", f"model.{suffix}")]
        for suffix in ("onnxtxt", "textproto", "json")
    },
}
# After these, the message names the last target.
REFUSED = {
    "foreign_name": [(OUTPUT, f"{DATA}/output_z.pb")],
    "from_one": [(OUTPUT, f"{DATA}/output1.pb")],
    "typo": [(OUTPUT, f"{DATA}/ouput_0.pb")],
    "other_format": [(OUTPUT, f"{DATA}/output_0.bin")],
    "beside_the_model": [(OUTPUT, "output_0.pb")],
    "zoo_archive": [(OUTPUT, "test_data_0.npz")],
    "backup": [(DATA, f"{DATA}.bak")],
    "any_folder": [("model.onnx", "zoo-7.onnx"), (DATA, "samples")],
}
POINTERS = {"model": "model.onnx", "tensor": OUTPUT, "settings": "data.json", "external": "weights"}


def move(folder, moves):
    """A new suffix changes the format too."""
    for source, target in ((folder / old, folder / new) for old, new in moves):
        if target.suffix == ".npy":
            np.save(target, onnx.numpy_helper.to_array(onnx.load_tensor(source)))
            source.unlink()
        elif source.suffix == ".onnx":
            onnx.save(onnx.load(source), target)
            source.unlink()
        else:
            source.rename(target)


def swap(folder, role):
    first, second, spare = (f"{DATA}/{role}_{index}.pb" for index in range(3))
    move(folder, [(first, spare), (second, first), (spare, second)])


def rename_tensors(folder, role, *names):
    for index, name in enumerate(names):
        tensor = onnx.load_tensor(path := folder / DATA / f"{role}_{index}.pb")
        tensor.name = name
        onnx.save_tensor(tensor, path)


def write_near_misses(root):
    cases, right, wrong = root / "cases", text_case(NEG, ([X], [-X])), text_case(NEG, ([X], [X]))
    for name, moves in (READ | REFUSED).items():
        write_cases(root, **{name: right, f"{name}_wrong": wrong})
        move(cases / name, moves)
        move(cases / f"{name}_wrong", moves)
    write_cases(root, **dict.fromkeys(("second_set", "second_copy", "strays", "double"), right))
    shutil.copytree(cases / "short_folder_wrong/test_data_0", cases / "second_set/test_data_1")
    shutil.copytree(cases / "short_folder_wrong/test_data_0", cases / f"second_copy/{DATA} old")
    for stray in ("output.pb", f"{DATA}/output_0.npy", f"{DATA}/output_0 (1).pb", "config.pbtxt"):
        (cases / "strays" / stray).write_text("stray")
    (cases / "double" / OUTPUT).unlink()
    np.save(cases / f"double/{DATA}/output_0.npy", -X.astype(np.float64))
    write_cases(root, no_outputs=text_case(NEG, ([X], [])), twice=right)
    for stray in ("output.log", "input_0.npy", "notes.txt"):
        (cases / "no_outputs" / DATA / stray).write_text("stray")
    shutil.copy(cases / "twice" / OUTPUT, cases / f"twice/{DATA}/output0.pb")
    move(cases / "twice", [(OUTPUT, f"{DATA}/output_y.pb")])


def write_bindings(root):
    cases, pair = root / "cases", text_case(PAIR, ([X, 3 * X], [-2 * X, 4 * X]))
    names = ("swapped", "foreign", "half_named", "one_of_two")
    mixed = text_case(MIXED, ([[X, -X], np.int64(1)], [-X, [X, -X, -X]]))
    write_cases(root, mixed=mixed, **dict.fromkeys(names, pair))
    for role in ("input", "output"):
        swap(cases / "swapped", role)
        swap(cases / "mixed", role)
    rename_tensors(cases / "foreign", "input", "b", "c")
    rename_tensors(cases / "half_named", "output", "s", "")
    (cases / "one_of_two" / OUTPUT).unlink()
    move(cases / "one_of_two", [(f"{DATA}/output_1.pb", f"{DATA}/output.pb")])


def write_pointers(root):
    case = text_case("(float[2] x) => (float[2] y) {y = Add(x, w)}", ([X], [2 * X]))
    case.model.graph.initializer.append(onnx.numpy_helper.from_array(X, "w"))
    for name, file in POINTERS.items():
        write_cases(root, **{f"lfs_{name}": case})
        model = onnx.ModelProto.FromString(case.model.SerializeToString())
        options = {"save_as_external_data": True, "location": "weights", "size_threshold": 0}
        onnx.save(model, root / f"cases/lfs_{name}/model.onnx", **options)
        (root / f"cases/lfs_{name}" / file).write_text(POINTER)


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    root = tmp_path_factory.mktemp("layout")
    write_near_misses(root)
    write_bindings(root)
    write_pointers(root)
    for name, rtol in (("rtol_past_floats", 10**400), ("rtol_huge", 1e308)):
        write_cases(root, **{name: text_case(NEG, ([X], [-X]))})
        (root / "cases" / name / "data.json").write_text(f'{{"rtol": {rtol}}}')
    return root


@pytest.fixture(scope="module")
def results(root):
    options = ("--backend=onnxruntime", "--onnx-cases=cases", "--onnx-report=out", "-Werror")
    assert "Traceback" not in run_pytest(root, *options, code=1)
    return by_name(root / "out")


@pytest.mark.parametrize("name", READ)
def test_a_near_miss_with_one_meaning_is_read(results, name):
    assert (results[name]["status"], results[f"{name}_wrong"]["status"]) == ("pass", "mismatch")


@pytest.mark.parametrize(
    ("name", "said"),
    [
        *((f"{name}_wrong", moves[-1][1].rpartition("/")[2]) for name, moves in REFUSED.items()),
        *((f"lfs_{k}", f"{v.rpartition('/')[2]}: it is a Git LFS") for k, v in POINTERS.items()),
        ("second_copy", f"{DATA} old: it may hold outputs"),
        ("twice", "output0.pb and output_y.pb are ambiguous"),
        ("one_of_two", "output.pb: it is unclear which output"),
        ("double", "output_0.npy: double[2] does not fit"),
        ("rtol_past_floats", "data.json: rtol must be"),
    ],
)
def test_anything_else_is_invalid_and_names_the_file(results, name, said):
    assert results[name]["status"] == "invalid"
    assert said in results[name]["message"]


def test_every_data_set_counts_and_strays_do_not(results):
    names = ("second_set", "strays", "no_outputs", "rtol_huge")
    assert [results[name]["status"] for name in names] == ["mismatch", "pass", "pass", "pass"]


@pytest.mark.parametrize("name", ["swapped", "mixed", "foreign", "half_named"])
def test_values_bind_by_name_only_if_they_have_just_the_graphs_names(results, name):
    assert results[name]["status"] == "pass"


@pytest.mark.parametrize(
    ("path", "code", "said"),
    [
        ("named_folder", 0, "test_data_set_big"),
        ("text_onnxtxt/model.onnxtxt", 0, DATA),
        ("lfs_external", 2, "weights: it is a Git LFS pointer"),
    ],
)
def test_locate_reads_what_pytest_reads(root, tmp_path, capsys, path, code, said):
    arguments = [str(root / "cases" / path), "--backend=onnxruntime", f"--output={tmp_path}"]
    assert main(["locate", *arguments]) == code
    assert said in "".join(capsys.readouterr())
