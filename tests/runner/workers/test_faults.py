"""What the harness makes of a backend that is wrong, dies, hangs or shouts."""

import os
import signal
import time

import numpy as np
import pytest
from backend_runs import NEG, X, text_case, write_cases
from commands import by_name, read_run, run_pytest, start_pytest

BIG, ONES = np.int64([2**62, 1000]), np.float32([1, 1])
RUN = ("--backend=faulty", "--onnx-cases=cases", "--onnx-report=out")
EXPECTED = {
    "off_by_one": ("mismatch", "value"),
    "wrong_type": ("mismatch", "type"),
    "broadcasts": ("mismatch", "shape"),
    "short_sequence": ("mismatch", "shape"),
    "nan": ("mismatch", "value"),
    "no_outputs": ("mismatch", "kind"),
    "extra_output": ("mismatch", "kind"),
    "raises": ("error", None),
    "declines": ("unsupported", None),
    "exits": ("crash", None),
    "segfaults": ("crash", None),
    "hangs": ("timeout", None),
    "floods_forever": ("timeout", None),
    "floods": ("pass", None),
    "reads_stdin": ("pass", None),
    "zz_after_all_that": ("pass", None),
}


def negations(*names):
    return {name: text_case(NEG, ([-ONES], [ONES]), name=name) for name in names}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("faults")
    special = {
        "off_by_one": ("(int64[2] x) => (int64[2] y) {y = Flatten<axis=0>(x)}", BIG, BIG[None]),
        "short_sequence": (
            "(float[2] x) => (seq(float[2]) y) {y = SequenceConstruct(x, x)}",
            X,
            [X, X],
        ),
    }
    cases = {name: text_case(g, ([x], [y]), name=name) for name, (g, x, y) in special.items()}
    write_cases(folder, **(negations(*EXPECTED) | cases))
    (folder / "output.txt").write_text(run_pytest(folder, *RUN, "--onnx-timeout=2", code=1))
    return folder


@pytest.mark.parametrize("fault", EXPECTED)
def test_each_fault_costs_its_own_case(folder, fault):
    result = by_name(folder / "out")[fault]
    assert (result["status"], result.get("difference")) == EXPECTED[fault]
    assert result["oracle"]["status"] == "pass"


def test_a_crash_or_hang_keeps_its_last_output(folder):
    results = by_name(folder / "out")
    assert results["segfaults"]["signal"] == "SIGSEGV"
    assert "last words" in results["segfaults"]["last_output"]
    assert results["hangs"]["last_output"] == "about to hang"
    assert len(results["floods_forever"]["last_output"]) < 5000


def test_a_failure_tells_the_whole_story(folder):
    output = (folder / "output.txt").read_text()
    for line in (
        "faulty stands alone: ref agrees with the expected value.",
        "operator: Flatten-13 at opset 18",
        "node: y = Flatten<axis=0>(x)",
        "input x: int64[2]",
        "[0, 0] got 4611686018427387905, expected 4611686018427387904 (absolute 1, relative",
        "faulty: 3 pass, 1 unsupported, 1 error, 7 mismatch, 2 timeout, 2 crash",
        f"report: {folder / 'out/index.html'}",
    ):
        assert line in output
    assert "\x1b" not in output


@pytest.mark.parametrize(("fault", "status"), [("segfaults", "crash"), ("declines", "unsupported")])
def test_a_backend_that_never_answers_fails_the_run(tmp_path, fault, status):
    write_cases(tmp_path, **negations(*"abcde"))
    output = run_pytest(tmp_path, f"--backend=faulty,fault={fault}", *RUN[1:], "-n2", code=1)
    assert [result["status"] for result in read_run(tmp_path / "out")["results"]] == [status] * 5
    assert "nothing passed" in output


def test_a_crash_that_needs_an_earlier_case_says_so(tmp_path):
    write_cases(tmp_path, **negations("first", "tires"))
    run_pytest(tmp_path, *RUN, code=1)
    result = by_name(tmp_path / "out")["tires"]
    assert result["status"] == "crash" and "an earlier case may be the cause" in result["message"]


def is_running(pid):
    try:
        os.kill(pid, 0)
    except ProcessLookupError:
        return False
    return True


@pytest.mark.parametrize(
    ("ending", "options"), [(signal.SIGINT, []), (signal.SIGINT, ["-n1"]), (signal.SIGTERM, [])]
)
def test_an_interrupted_run_keeps_its_results_and_leaves_no_child(tmp_path, ending, options):
    write_cases(tmp_path, **negations("first", "hangs", "never"))
    process = start_pytest(tmp_path, *RUN, *options)
    marker = tmp_path / "hanging.pid"
    while process.poll() is None and not (marker.exists() and marker.read_text()):
        time.sleep(0.05)
    time.sleep(0.5)  # for the first report to reach xdist's controller
    os.killpg(process.pid, ending)
    output, _ = process.communicate()
    assert process.returncode == pytest.ExitCode.INTERRUPTED, output
    assert "INCOMPLETE: 1 of 3" in output
    run = read_run(tmp_path / "out")
    assert not run["complete"] and [each["case"] for each in run["results"]] == ["cases/first"]
    assert not is_running(int(marker.read_text()))
