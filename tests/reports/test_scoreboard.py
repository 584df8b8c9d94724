"""The files that the ONNX backend scoreboard reads."""

import csv
import json

from report_runs import record, run_of

from onnx_conformance.reports.folder import write_report


def trend(folder):
    return json.loads((folder / "trend.json").read_text())


def test_the_scoreboard_counts_official_cases_at_their_own_opset(tmp_path):
    run = run_of(
        record("node/test_abs"),
        record("node/test_exp", op="Exp", constants=True),
        record("node/test_log", "crash", op="Log"),
        record("node/test_neg", "unsupported", op="Neg"),
        record("edge/abs", "error"),
        environment={"onnx": "1.24.0"},
        backends={"b": "2.0", "oracle": "3"},
        operators={"ai.onnx": {op: {} for op in ("Sin", "Abs", "Exp", "Log", "Neg")}},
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
    versions = [{"name": "b", "version": "2.0"}, {"name": "onnx", "version": "1.24.0"}]
    counts = {"passed": 1, "failed": 1, "skipped": 2, "total_ops": 5}
    assert trend(tmp_path) == [{"date": "03/04/2026 05:06:07", **counts, "versions": versions}]
    with (tmp_path / "nodes.csv").open(newline="") as file:
        assert [(row["Op"], row["None"]) for row in csv.DictReader(file)] == [
            *(("Abs", "Passed!"), ("Exp", "Skipped!"), ("Log", "Failed!"), ("Neg", "Skipped!")),
            *(("Sin", "Skipped!"), ("Summary", "1/5 node tests passed")),
        ]


def test_a_trend_keeps_its_history_and_gains_only_whole_runs(tmp_path):
    (tmp_path / "trend.json").write_text('[{"date": "08/06/2019 09:37:45", "passed": 7}]')
    run = run_of(record("node/a"), date="2026-03-04T05:06:07+00:00")
    for each in (run, run, run | {"date": "2027-01-01", "complete": False}):
        write_report(each, tmp_path)
    assert [point["passed"] for point in trend(tmp_path)] == [7, 1]


def test_several_backends_get_a_scoreboard_file_each(tmp_path):
    write_report(run_of(record("node/a")), tmp_path)
    names = ["b", "..", "command:../run a", "x" * 300]
    write_report(run_of(*(record("node/a", backend=name) for name in names)), tmp_path)
    for file in ("report.json", "nodes.csv"):
        assert [path.parent.parent for path in tmp_path.rglob(file)] == [
            tmp_path / "scoreboard"
        ] * 4
    write_report(run_of(record("node/a")), tmp_path)
    assert [path.parent for path in tmp_path.rglob("report.json")] == [tmp_path]
