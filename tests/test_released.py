"""What worked with a release, and what it stored, works with every later version.

Each folder of `released/` was written by that commit, and never changes.
"""

import inspect
import json
import pkgutil
import shutil
import sys
from pathlib import Path

import pytest
from commands import by_name, read_run, run_command, run_pytest

from onnx_conformance.runner.cli import main

RELEASES = sorted((Path(__file__).parent / "released").iterdir())
SELECTION = (
    "--onnx-suite=generated",
    "--onnx-op=Abs,Neg,Sign,Ceil",
    "--onnx-opset=13",
    "--onnx-type=float,int8",
)


@pytest.fixture(scope="module", params=RELEASES, ids=lambda path: path.name)
def release(request, tmp_path_factory):
    return shutil.copytree(request.param, tmp_path_factory.mktemp("release") / "files")


@pytest.fixture
def interface(release):
    return json.loads((release / "interface.json").read_text())


def statuses(folder):
    return {name: result["status"] for name, result in by_name(folder).items()}


def without_faults(run):
    """A failure gains the id of its fault when it is written again."""
    for result in run["results"]:
        for verdict in (result, result.get("oracle", {})):
            verdict.pop("fault", None)
    return run["results"]


def test_its_report_opens_whole_and_is_replaced(release):
    stored = read_run(release / "report")
    folder = shutil.copytree(release / "report", release / "rendered")
    run_command(release, "report", "report", "--output=rendered")
    assert without_faults(read_run(folder)) == stored["results"]
    assert "neg_13_int8" in (folder / "index.html").read_text()
    assert "6 of 6 reproducers" in run_command(release, "reproduce", "report", "--output=bugs")


def test_its_shards_merge(release):
    run_command(release, "merge", "shard-1", "shard-2", "--output=merged")
    assert without_faults(read_run(release / "merged")) == read_run(release / "report")["results"]


def test_its_baseline_and_report_hold_for_the_same_backend(release):
    gate = ("--backend=uneven_backend", "--onnx-baseline=baseline.toml", "--onnx-report=now")
    assert "6 passed, 3 skipped, 6 xfailed" in run_pytest(release, *gate, *SELECTION)
    assert statuses(release / "now") == statuses(release / "report")
    assert "0 regressed, 0 new" in run_command(release, "compare", "report", "now")


def test_its_export_runs_and_still_catches_a_wrong_answer(release):
    backends = ("--backend=onnx-reference", "--backend=faulty,fault=no_outputs")
    run_pytest(release, *backends, "--onnx-cases=export", "--onnx-report=exported", code=1)
    results = read_run(release / "exported")["results"]
    assert len(results) == 2 * len(list(release.glob("export/*/*")))
    inexact = {(r["backend"], r["status"]) for r in results if r["op"] == "Log1p"}
    assert inexact == {("onnx-reference", "pass"), ("faulty,fault=no_outputs", "mismatch")}
    assert "invalid" not in {result["status"] for result in results}
    assert "0 changed" in run_command(release, "diff-exports", "export", "export")


def test_its_example_backends_run(release):
    backends = ("--backend=tiny_backend", f"--backend=command:{sys.executable} tiny_command.py")
    output = run_pytest(release, *backends, "--onnx-suite=node", "--onnx-op=Abs,Sign")
    assert "2 passed, 2 skipped" in output


def test_its_flags_exist(release, interface, capsys):
    assert set(interface["pytest"]) <= set(run_pytest(release, "--help").replace("=", " ").split())
    for command, flags in interface["commands"].items():
        with pytest.raises(SystemExit):
            main([command, "--help"])
        assert set(flags) <= set(capsys.readouterr().out.split())


def test_its_imports_take_the_same_arguments(interface):
    for name, released in interface["imports"].items():
        found = pkgutil.resolve_name(name)
        if released is not None:
            parameters = list(inspect.signature(found).parameters.values())
            assert [each.name for each in parameters[: len(released)]] == released, name
            assert all(each.default is not each.empty for each in parameters[len(released) :]), name


@pytest.mark.parametrize("option", ["--onnx-samples=2", "--onnx-budget=2", "-oonnx_budget=2"])
def test_samples_may_still_be_called_a_budget(tmp_path, option):
    options = ("--onnx-suite=generated", "--onnx-op=Log1p", "--collect-only", "-q")
    listed = run_pytest(tmp_path, "--backend=ref", *options, option)
    assert "_seed0-2" in listed and "_seed0-3" not in listed
