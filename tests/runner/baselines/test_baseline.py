import shutil
import tomllib

import pytest
from backend_runs import NEG, X, text_case, write_cases
from commands import run_pytest

from onnx_conformance.reports.files import ReportError
from onnx_conformance.runner.baselines.baseline import Baseline
from onnx_conformance.runner.baselines.update import update_baseline

GATE = ("--backend=faulty", "--onnx-cases=cases", "--onnx-baseline=known.toml")
UPDATE = (*GATE, "--onnx-update-baseline")


@pytest.fixture
def folder(tmp_path):
    names = ("right", "also_right", "nan", "raises", "declines")
    write_cases(tmp_path, **{name: text_case(NEG, ([X], [-X]), name=name) for name in names})
    run_pytest(tmp_path, *UPDATE)
    return tmp_path


def entries(folder):
    return tomllib.loads((folder / "known.toml").read_text())["faulty"]


def test_known_failures_are_xfails_and_any_change_fails(folder):
    assert list(entries(folder).items()) == [
        ("cases/declines", "unsupported"),
        ("cases/nan", "mismatch"),
        ("cases/raises", "error"),
    ]
    assert "2 passed, 1 skipped, 2 xfailed" in run_pytest(folder, *GATE)
    changes = {"FAULT_right": "declines", "FAULT_nan": "exits", "FAULT_declines": "nan"}
    output = run_pytest(folder, *GATE, code=1, **changes)
    assert "expects pass, but the status is unsupported" in output
    assert "expects mismatch, but the status is crash" in output
    assert "3 failed, 1 passed, 1 xfailed" in output


def test_fixed_and_stale_entries_are_reported_and_then_removed(folder):
    shutil.rmtree(folder / "cases/raises")
    output = run_pytest(folder, *GATE, "-n2", FAULT_nan="none")
    assert "fixed: cases/nan on faulty" in output and "stale: cases/raises on faulty" in output
    run_pytest(folder, *UPDATE, FAULT_nan="none")
    assert entries(folder) == {"cases/declines": "unsupported"}


def test_a_partial_run_keeps_the_other_entries(folder):
    before = (folder / "known.toml").read_text()
    run_pytest(folder, *UPDATE, "-k", "right")
    run_pytest(folder, *(each.replace("=cases", "=cases/right") for each in UPDATE))
    assert (folder / "known.toml").read_text() == before


EDITED = """\
# ours
format_version = 1

# the runtime
[rt]  # version 2
# about z
"node/z" = "crash"  # beside z
"node/fixed" = "error"
"node/b" = { status = "Error", reason = "see #12" }

[rt."node/long"]
status = "timeout"
reason = "slow"  # on CI
# the end
"""
UPDATED = """\
# ours
format_version = 1

# the runtime
[rt]  # version 2
"node/a" = "mismatch"
"node/b" = { status = "crash", reason = "see #12" }
# on CI
"node/long" = {status = "timeout", reason = "slow"}
# about z
"node/z" = "error"  # beside z
# the end
"""


@pytest.mark.parametrize("saved", [EDITED, "\ufeff" + EDITED.replace("\n", "\r\n")])
def test_an_update_sorts_and_keeps_reasons_and_comments(tmp_path, saved):
    path = tmp_path / "known.toml"
    path.write_bytes(saved.encode())
    statuses = {"a": "mismatch", "b": "crash", "z": "error", "fixed": "pass"}
    results = [{"backend": "rt", "case": f"node/{k}", "status": v} for k, v in statuses.items()]
    for _ in range(2):
        update_baseline(Baseline.read(path), results, {})
        assert path.read_text() == UPDATED


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[rt", "line 1|end of document"),
        ('[project]\nname = "theirs"', "format_version"),
        ("format_version = 2", "newer"),
        ('format_version = 1\n[rt]\n"node/a" = "flaky"', "'node/a' must be one of"),
    ],
)
def test_a_wrong_baseline_is_refused(tmp_path, text, cause):
    (tmp_path / "known.toml").write_text(text)
    with pytest.raises(ReportError, match=rf"known\.toml .*({cause})"):
        Baseline.read(tmp_path / "known.toml", may_be_missing=True)
