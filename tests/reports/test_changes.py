"""The comparison of two runs."""

import pytest
from commands import run_command
from report_runs import record, run_of

from onnx_conformance.reports.changes import compare_runs
from onnx_conformance.reports.folder import write_report
from onnx_conformance.reports.results import read_results
from onnx_conformance.runner.cli import main


def mismatch(difference):
    return {"status": "mismatch", "difference": difference}


@pytest.mark.parametrize(
    ("before", "after", "kind"),
    [
        ({}, {}, None),
        ({}, {"status": "mismatch"}, "regressed"),
        ({}, {"status": "unsupported"}, "regressed"),
        ({}, {"lowered_opset": 12}, "regressed"),
        ({"status": "unsupported"}, {"status": "error"}, "regressed"),
        ({"status": "error"}, {"status": "crash"}, "regressed"),
        ({"status": "crash"}, {}, "fixed"),
        ({"status": "unsupported"}, {}, "fixed"),
        ({"status": "mismatch"}, {"status": "unsupported"}, "changed"),
        ({"status": "error"}, mismatch("value"), "regressed"),
        (mismatch("value"), {"status": "error"}, "regressed"),
        ({"status": "crash"}, {"status": "error"}, "changed"),
        (mismatch("precision"), mismatch("value"), "regressed"),
        (mismatch("value"), mismatch("shape"), "regressed"),
        (mismatch("shape"), mismatch("value"), "changed"),
        ({"lowered_opset": 18}, {"lowered_opset": 12}, "regressed"),
        ({"lowered_opset": 12}, {"lowered_opset": 18}, "fixed"),
        ({"lowered_opset": 12}, {"constants": True}, "regressed"),
        ({}, {"lowered_ir_version": 9}, "regressed"),
        ({"lowered_opset": 12}, {"status": "disputed"}, "regressed"),
        ({}, {"status": "unsupported", "unjudged": ["y"]}, "regressed"),
    ],
)
def test_a_change_of_status_is_classified(before, after, kind):
    changes = compare_runs(run_of(record("a", **before)), run_of(record("a", **after)))["changes"]
    assert [change["kind"] for change in changes] == ([kind] if kind else [])


def test_compare_lists_the_changes_and_fails_on_a_regression(tmp_path, capsys):
    old, new, out = (tmp_path / name for name in ("old", "new", "out"))
    write_report(run_of(record("a"), record("b", "error"), record("gone")), old)
    later = [record("a", "crash"), record("b"), record("c", "error")]
    write_report(run_of(*(result | {"backend": "renamed"} for result in later)), new)
    assert main(["compare", str(old), str(new), f"--output={out}"]) == 1
    printed = capsys.readouterr().out
    assert "1 regressed, 1 new (1 failing), 1 fixed, 0 changed, 1 removed" in printed
    assert "a on renamed: pass -> crash" in printed
    assert len(read_results(out)["comparison"]["changes"]) == 4
    assert "pass -> crash" in (out / "summary.md").read_text("utf-8")
    assert main(["compare", str(new), str(new)]) == 0
    assert main(["compare", str(old), str(new), f"--output={old}"]) == 2
    assert len(read_results(old)["results"]) == 3


def test_an_oracles_regression_is_listed_but_fails_nothing(tmp_path, capsys):
    for status in ("pass", "crash"):
        write_report(run_of(record("a", oracle={"name": "o", "status": status})), tmp_path / status)
    assert main(["compare", str(tmp_path / "pass"), str(tmp_path / "crash")]) == 0
    assert "a on o (oracle): pass -> crash" in capsys.readouterr().out


def shard(index, *results):
    return run_of(*results, shard={"index": index, "count": 2, "selection": "same"})


A, B, WRONG = record("a"), record("b"), record("c", "error")


@pytest.fixture
def compare(tmp_path, capsys):
    def run(before, after, *options):
        write_report(before, tmp_path / "old")
        write_report(after, tmp_path / "new")
        code = main(["compare", str(tmp_path / "old"), str(tmp_path / "new"), *options])
        return code, capsys.readouterr().out

    return run


@pytest.mark.parametrize(
    ("before", "after", "codes", "said"),
    [
        (run_of(A, B), run_of(A), (1, 0), "1 removed"),
        (run_of(A, B), run_of(), (1, 0), "lacks 2 of the earlier run's passes"),
        (run_of(A, WRONG), run_of(A), (0, 0), "1 removed"),
        (run_of(A, A | {"backend": "other"}), run_of(A), (1, 0), "1 removed"),
        (run_of(A, B), shard(1, A), (1, 0), "0 removed"),
        (run_of(A, B), run_of(A, complete=False), (1, 1), "0 removed"),
        (shard(1, A), shard(1, A), (0, 0), "0 regressed"),
        (shard(1, A), run_of(A, B), (0, 0), "0 new"),
        (shard(1, A), run_of(A, WRONG), (1, 0), "0 new"),
        (run_of(complete=False), run_of(WRONG), (1, 0), "lacks 1 of the cases that fail now"),
        (
            run_of(A, A | {"backend": "other"}),
            run_of(A, A | {"backend": "renamed", "status": "unsupported"}),
            (1, 1),
            "a on renamed: pass -> unsupported",
        ),
    ],
)
def test_a_missing_result_fails_where_it_may_hide_a_regression(compare, before, after, codes, said):
    code, printed = compare(before, after)
    assert said in printed
    assert (code, compare(before, after, "--allow-missing")[0]) == codes


def test_a_merge_does_not_show_one_shards_changes_as_its_own(compare, tmp_path):
    parts = [str(tmp_path / name) for name in "12"]
    compare(shard(1, A), shard(1, A), f"--output={parts[0]}")
    compare(shard(2, B), shard(2, B | {"status": "crash"}), f"--output={parts[1]}")
    assert main(["merge", *parts, f"--output={tmp_path / 'all'}"]) == 0
    assert "comparison" not in read_results(tmp_path / "all")
    assert "0 regressed" not in (tmp_path / "all/summary.md").read_text("utf-8")


def test_a_name_that_the_console_cannot_show_is_escaped(tmp_path, monkeypatch):
    write_report(run_of(record("\u6a21")), tmp_path / "old")
    write_report(run_of(record("\u6a21", "crash")), tmp_path / "new")
    monkeypatch.setenv("PYTHONIOENCODING", "cp1252")
    assert "\\u6a21 on b: pass -> crash" in run_command(tmp_path, "compare", "old", "new", code=1)
