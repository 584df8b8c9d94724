"""Run every row of docs/rewrites.md again, with its control: the graph before it is rewritten.

    python benchmarks/wrong_rewrites.py

It needs the extras of the four tools.
"""

import re
import subprocess
import sys
import tempfile
from pathlib import Path

from onnx_conformance.reports.results import FAILING, read_results
from onnx_conformance.runner.pytest_ids import case_id

ROOT = Path(__file__).parent.parent
CONTROLS = ("onnxruntime,optimization=none", "onnx-reference")  # one of them must pass


def main() -> int:
    text = (ROOT / "docs/rewrites.md").read_text("utf-8")
    rows = re.findall(r"`pytest onnx-conformance::(\S+)::(graph/\S+)`", text)
    ids = {case_id(each, case) for backend, case in rows for each in (backend, *CONTROLS)}
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "pytest", f"--onnx-report={folder}", *sorted(ids)]
        run = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
        if run.returncode != 1:
            sys.exit(run.stdout + run.stderr)
        stored = read_results(Path(folder))["results"]
    results = {(each["backend"], each["case"]): each for each in stored}
    confirmed = 0
    for backend, case in rows:
        status, *before = (results[each, case]["status"] for each in (backend, *CONTROLS))
        if status in FAILING and "pass" in before:
            confirmed += 1
        else:
            print(f"{case} on {backend}: {status}, and {before} before it is rewritten")
    print(f"{confirmed} of {len(rows)} rows reproduce")
    return int(confirmed < len(rows))


if __name__ == "__main__":
    sys.exit(main())
