"""Causes, counts, the Markdown summary, the scoreboard's file and the comparison of runs."""

import json

import pytest
from markdown_it import MarkdownIt
from report_runs import MARKUP, record, run_of

from onnx_conformance.reports.causes import group_by_cause
from onnx_conformance.reports.changes import compare_runs
from onnx_conformance.reports.coverage import tally_runtimes
from onnx_conformance.reports.folder import write_report
from onnx_conformance.reports.results import read_results
from onnx_conformance.runner.cli import main


def oracle(status, **fields):
    return {"name": "o", "status": status, **fields}


def test_thirty_slight_misses_are_one_row_below_everything_else():
    slight = [
        record(
            f"node/p{i}", "mismatch", difference="precision", types=["float", "int64"][: 1 + i % 2]
        )
        for i in range(30)
    ]
    others = [
        record("node/e", "error"),
        record("node/v", "mismatch", difference="value"),
        record("node/s", "mismatch", difference="shape"),
        record("node/c", "crash"),
        record("node/fine"),
    ]
    assert [(cause.label, cause.size) for cause in group_by_cause(slight + others)] == [
        ("crash", "1 case"),
        ("mismatch in shape", "1 case"),
        ("mismatch in value", "1 case"),
        ("error", "1 case"),
        ("mismatch in precision", "30 cases"),
    ]


@pytest.mark.parametrize(
    ("status", "fields", "rows"),
    [
        ("error", {"oracle": oracle("pass"), "alone": "backend"}, [("b", "b stands alone")]),
        (
            "pass",
            {"oracle": oracle("error"), "alone": "oracle"},
            [("o (oracle)", "o stands alone")],
        ),
        (
            "mismatch",
            {"oracle": oracle("mismatch"), "alone": "expected"},
            [("b", "the stored value stands alone")],
        ),
        ("mismatch", {"oracle": oracle("mismatch")}, [("b", "two disagree, no third opinion")]),
        (
            "error",
            {"oracle": oracle("crash")},
            [("o (oracle)", "both runtimes fail"), ("b", "both runtimes fail")],
        ),
        ("error", {"oracle": oracle("unsupported")}, [("b", "no second opinion")]),
        ("invalid", {"oracle": oracle("invalid")}, [("b", "the case is at fault")]),
    ],
)
def test_a_cause_names_its_outlier(status, fields, rows):
    causes = group_by_cause([record("node/a", status, **fields)])
    assert [(cause.who, cause.outlier) for cause in causes] == rows


def test_an_operator_counts_once_and_only_by_its_own_cases():
    run = run_of(
        record("node/abs"),
        record("node/abs_2"),
        record("node/neg", "unsupported", op="Neg"),
        record("node/neg_expanded_ver18", op="Neg"),
        record("node/exp", op="Exp", lowered_opset=12),
        record("node/log", "mismatch", op="Log"),
        record("node/graph", op="Abs+Sin"),
        operators={"ai.onnx": {"Abs": {}, "Sin": {}}},
    )
    [tally] = tally_runtimes(run)
    assert (tally.cases, tally.twins, tally.lowered) == (7, 1, 1)
    assert tally.operators == dict.fromkeys(
        ("pass", "partial", "diverge", "unsupported", "untested"), 1
    )


def test_an_oracle_of_two_backends_counts_a_case_once():
    run = run_of(*(record("node/a", backend=name, oracle=oracle("error")) for name in "bc"))
    assert [(each.name, each.cases) for each in tally_runtimes(run)] == [
        ("b", 1),
        ("c", 1),
        ("o", 1),
    ]
    assert [cause.size for cause in group_by_cause(run["results"])] == ["1 case"]


@pytest.mark.parametrize("text", [MARKUP, "a|b", r"a\|b", "`a``b", "[a](b) @c", "a\n\n# b"])
def test_names_stay_text_in_the_summary(tmp_path, text):
    write_report(run_of(record(text, "error", op=text, backend=text, version=0)), tmp_path)
    tokens = MarkdownIt().enable("table").parse((tmp_path / "summary.md").read_text("utf-8"))
    parts = [part for token in tokens for part in token.children or ()]
    assert {part.type for part in parts} == {"text", "code_inline"}
    assert sum(token.type == "td_open" for token in tokens) == 3 + 7
    spans = [part.content.replace("\\", "") for part in parts if part.type == "code_inline"]
    assert spans.count(" ".join(text.replace("\\", "").split())) == 4


def test_the_summary_fits_in_a_comment_and_says_what_it_left_out(tmp_path):
    results = [record("x" * 500, "error", op=f"{i:0300}") for i in range(500)]
    write_report(run_of(*results, complete=False), tmp_path)
    summary = (tmp_path / "summary.md").read_text("utf-8")
    assert len(summary) < 65_536
    assert "**This run is incomplete" in summary
    assert "And 460 more" in summary


def test_the_scoreboard_counts_official_cases_at_their_own_opset(tmp_path):
    run = run_of(
        record("node/test_abs"),
        record("node/test_exp", lowered_opset=12),
        record("node/test_log", "crash"),
        record("node/test_neg", "unsupported"),
        record("edge/abs"),
        date="2026-03-04T05:06:07+00:00",
    )
    write_report(run, tmp_path)
    name = "OnnxBackendNodeModelTest::test_{}_cpu".format
    assert json.loads((tmp_path / "report.json").read_text()) == {
        "date": "03/04/2026 05:06:07",
        "passed": [name("abs")],
        "failed": [name("log")],
        "skipped": [name("exp"), name("neg")],
    }


def test_several_backends_get_a_scoreboard_file_each(tmp_path):
    write_report(run_of(record("node/a")), tmp_path)
    names = ["b", "..", "command:../run a", "x" * 300]
    write_report(run_of(*(record("node/a", backend=name) for name in names)), tmp_path)
    written = list(tmp_path.rglob("report.json"))
    assert [path.parent.parent for path in written] == [tmp_path / "scoreboard"] * 4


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
        ({"status": "error"}, {"status": "mismatch"}, "changed"),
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
        write_report(run_of(record("a", oracle=oracle(status))), tmp_path / status)
    assert main(["compare", str(tmp_path / "pass"), str(tmp_path / "crash")]) == 0
    assert "a on o (oracle): pass -> crash" in capsys.readouterr().out
