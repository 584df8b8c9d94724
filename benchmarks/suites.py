"""Time whole pytest processes beside onnx's own `BackendTest` on onnx.reference.

Each figure is the best wall-clock time of several runs, with a warm cache, from an empty folder.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

STOCK_RUNNER = """
import onnx.backend.base, onnx.backend.test
from onnx.reference import ReferenceEvaluator

class Prepared(onnx.backend.base.BackendRep):
    def __init__(self, model):
        self.evaluator = ReferenceEvaluator(model)

    def run(self, inputs):
        return self.evaluator.run(None, dict(zip(self.evaluator.input_names, inputs)))

class Backend(onnx.backend.base.Backend):
    prepare = staticmethod(lambda model, device: Prepared(model))
    supports_device = staticmethod(lambda device: device == "CPU")

tests = onnx.backend.test.BackendTest(Backend, __name__).test_cases
OnnxBackendNodeModelTest = tests["OnnxBackendNodeModelTest"]
"""
GROWTH = 10


@dataclass(frozen=True, order=True)
class Cost:
    seconds: float
    peak_mb: float  # of the largest process


def measure(command: list[str], folder: Path, runs: int = 1) -> Cost:
    costs = []
    environment = os.environ | {"ORT_DISABLE_TELEMETRY": "1"}
    for _ in range(runs):
        start = time.perf_counter()
        process = subprocess.Popen(command, cwd=folder, env=environment, stdout=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        if (code := os.waitstatus_to_exitcode(status)) not in (0, 1):
            sys.exit(f"{command} exited with {code}")
        costs.append(Cost(time.perf_counter() - start, usage.ru_maxrss / 1024))
    return min(costs)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=3)
    runs = parser.parse_args().runs
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)

        def pytest(*arguments: str, runs: int = runs) -> Cost:
            plain = [sys.executable, "-m", "pytest", "-q", "--tb=no", "-p", "no:hypothesispytest"]
            return measure([*plain, *arguments], folder, runs)

        def ours(*arguments: str, runs: int = runs) -> tuple[Cost, int]:
            cost = pytest("--backend=ref", "--onnx-report=out", *arguments, runs=runs)
            return cost, json.loads((folder / "out/results.json").read_bytes())["planned"]

        (folder / "test_stock.py").write_text(STOCK_RUNNER)
        ours("--onnx-op=Abs", runs=1)  # warms the cache
        stock, (node, count) = pytest("-k", "_cpu"), ours("--onnx-suite=node")
        print(f"node suite: {node.seconds:.2f} s, stock {stock.seconds:.2f} s", end="; ")
        print(f"ratio {node.seconds / stock.seconds:.2f}")
        stock, (one, _) = pytest("-k", "test_conv_ and _cpu"), ours("--onnx-op=Conv")
        print(f"one operator: {one.seconds:.2f} s, stock {stock.seconds:.2f} s", end="; ")
        print(f"ratio {one.seconds / stock.seconds:.2f}")

        generated, more = ours("--onnx-suite=generated", runs=1)
        each, node_each = generated.seconds / more, node.seconds / count
        print(f"generated suite: {more} cases, {each * 1e3:.2f} ms each", end="; ")
        print(f"{each / node_each:.2f} of the node suite's time per case")

        export = [str(Path(sys.executable).with_name("onnx-conformance")), "export", "--suite=node"]
        measure([*export, "--output=copies/0"], folder)
        once, _ = ours("--onnx-cases=copies", runs=1)
        for copy in range(1, GROWTH):
            shutil.copytree(folder / "copies/0", folder / f"copies/{copy}")
        many, _ = ours("--onnx-cases=copies", runs=1)
        print(
            f"{GROWTH} times the cases: {many.seconds / once.seconds:.1f} times the time", end="; "
        )
        print(
            f"{(many.peak_mb - once.peak_mb) * 1024 / (count * (GROWTH - 1)):.1f} kB more per case"
        )


if __name__ == "__main__":
    main()
