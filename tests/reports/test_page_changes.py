"""The page of `compare`."""

from pages import follow, go_back, texts
from report_runs import record, run_of

from onnx_conformance.reports.changes import compare_runs
from onnx_conformance.reports.folder import write_report


def test_changes_are_listed_and_filtered(visit, tmp_path):
    before = run_of(record("node/a"), record("node/b", "error"))
    after = run_of(record("node/a", "crash"), record("node/b"), record("node/c"))
    write_report(after | {"comparison": compare_runs(before, after)}, tmp_path)
    page = visit(tmp_path)
    assert texts(page, ".changes > li > .badge") == ["regressed", "new", "fixed"]
    assert texts(page, ".verdict")[0] == "Faults: 1 new, 1 gone, 0 remaining"
    assert texts(page, ".fault-changes .badge") == ["new", "gone"]
    assert "not in the earlier run" in follow(page, ".fault-changes a")
    go_back(page)
    page.select_option("[name=change]", "fixed")
    assert texts(page, ".changes a") == ["node/b"]


def test_each_change_leads_to_what_the_earlier_run_said(visit, tmp_path):
    before = run_of(
        record("node/worse"),
        record("node/mended", "error", message="it used to say this"),
        record("node/gone", "crash", message="it died"),
        backends={"b": "1.0"},
    )
    after = run_of(record("node/worse", "crash"), record("node/mended"), record("node/added"))
    write_report(after | {"comparison": compare_runs(before, after)}, tmp_path)
    page = visit(tmp_path)
    stories = {
        "worse": "b regressed In the earlier run: pass In this run: crash",
        "mended": "b fixed In the earlier run: error it used to say this In this run: pass",
        "gone": "b removed In the earlier run: crash it died This run does not have this case.",
        "added": "b new The earlier run does not have this case. In this run: pass",
    }
    for name, story in stories.items():
        assert "The earlier run: b 1.0" in follow(page, f"text=node/{name}")
        assert " ".join(page.inner_text(".change").split()) == story
        follow(page, ".back")
