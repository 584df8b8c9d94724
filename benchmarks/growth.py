"""Time every command on a usual job and on one ten times as large, as whole processes."""

import argparse
import os
import sys
import tempfile
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import onnx
from command_line import parse_arguments
from onnx.helper import make_graph, make_model, make_node, make_opsetid, make_tensor_value_info
from onnx.numpy_helper import from_array
from suites import GROWTH, measure

SUPPORT = Path(__file__).parent.parent / "tests/support"
WIDTH = 32
WRONG_NODE = "--backend=planted,op=Sigmoid,scales=1.1"
WRONG_FUSION = f"{WRONG_NODE},after=Tanh"

Commands = Iterator[tuple[str, str]]  # a name and a command line, in the order in which they run


def write_model(folder: Path, blocks: int, rows: int, odd_one: str = "Sigmoid") -> None:
    """Write a case of residual blocks. The middle one has an operator that the others lack."""
    rng, nodes, weights = np.random.default_rng(0), [], []
    for block in range(blocks):
        x, w, y = f"x{block}", f"w{block}", f"x{block + 1}"
        weights.append(from_array(rng.standard_normal((WIDTH, WIDTH), np.float32) / blocks / 8, w))
        nodes += [make_node("MatMul", [x, w], [f"m{x}"]), make_node("Tanh", [f"m{x}"], [f"t{x}"])]
        nodes.append(make_node(odd_one if block == blocks // 2 else "Neg", [f"t{x}"], [f"n{x}"]))
        nodes.append(make_node("Add", [x, f"n{x}"], [y]))
    first, last = (make_tensor_value_info(f"x{each}", 1, [rows, WIDTH]) for each in (0, blocks))
    graph = make_graph(nodes, "blocks", [first], [last], weights)
    model = make_model(graph, ir_version=10, opset_imports=[make_opsetid("", 20)])
    (folder / "test_data_set_0").mkdir(parents=True)
    onnx.save(model, folder / "model.onnx")
    x = from_array(rng.standard_normal((rows, WIDTH), np.float32))
    (folder / "test_data_set_0/input_0.pb").write_bytes(x.SerializeToString())


def on_a_model(folder: Path, blocks: int, rows: int) -> Commands:
    with ProcessPoolExecutor(1) as writer:  # our own peak of memory would count as each command's
        writer.submit(write_model, folder / "cases/blocks", blocks, rows).result()
        writer.submit(write_model, folder / "changed", blocks, rows, "Cos").result()
    model, case = "cases/blocks/model.onnx", "cases/blocks --cases=cases --oracle=ref"
    yield "`locate`", f"locate {model} --backend=onnxruntime"
    yield "`locate`, with a wrong node", f"locate {model} {WRONG_NODE} --output=node"
    yield "`locate`, with a wrong fusion", f"locate {model} {WRONG_FUSION} --output=fusion"
    yield "`locate --against`", f"locate changed/model.onnx --against={model}"
    yield "`bug-report`", f"bug-report node {WRONG_NODE} --output=bug"
    yield "`precision`", f"precision {model} --within=0.1 --output=half"
    yield "`reproduce`", f"reproduce {case} {WRONG_NODE} --output=reproduced"
    yield "`shrink`", f"shrink {case} {WRONG_FUSION} --output=shrunk"


def nodes(folder: Path, scale: int, is_tiny: bool) -> Commands:
    return on_a_model(folder, (1 if is_tiny else 250) * scale, 4)


def elements(folder: Path, scale: int, is_tiny: bool) -> Commands:
    return on_a_model(folder, 5, (1 if is_tiny else 16384) * scale)


def cases(_: Path, scale: int, is_tiny: bool) -> Commands:
    only = "--op=Sqrt" * is_tiny
    export = f"export --suite=generated {only} --shard=1/{GROWTH // scale}"
    yield "`export`", f"{export} --output=old"
    yield "`export`, in part", f"{export} --exclude-type=double --output=new"
    yield "`diff-exports`", "diff-exports old new"
    run = "pytest --tb=no --backend=onnxruntime --onnx-cases=old --onnx-baseline=baseline.toml"
    yield "pytest, writing a baseline", f"{run} --onnx-update-baseline --onnx-report=before"
    yield "pytest, with that baseline", f"{run} --onnx-report=after"
    yield "`report`", "report before/results.json --output=again"
    yield "`merge`", "merge before --output=merged"
    yield "`compare`", "compare before after --output=compared"
    yield "`reproduce`, of a whole report", "reproduce before --cases=old --output=reproduced"


def compare(job: Callable[[Path, int, bool], Commands], is_tiny: bool) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        folders = {scale: Path(scratch, str(scale)) for scale in (1, GROWTH)}
        for folder in folders.values():
            folder.mkdir()
        sides = (job(folder, scale, is_tiny) for scale, folder in folders.items())
        for pair in zip(*sides, strict=True):
            usual, large = (
                measure(words_of(line), folder, may_find_faults=True)
                for (_, line), folder in zip(pair, folders.values(), strict=True)
            )
            cost = f"{usual.cpu_seconds:.1f} s, {usual.peak_mb:.0f} MB"
            time, memory = large.cpu_seconds / usual.cpu_seconds, large.peak_mb / usual.peak_mb
            print(
                f"| {job.__name__} | {pair[0][0]} | {cost} | {time:.1f} | {memory:.1f} |",
                flush=True,
            )


def words_of(line: str) -> list[str]:
    words = line.split() if line.startswith("pytest") else ["onnx-conformance", *line.split()]
    return [str(Path(sys.executable).with_name(words[0])), *words[1:]]


def main() -> None:
    jobs = {job.__name__: job for job in (nodes, elements, cases)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", action="append", choices=jobs)
    arguments = parse_arguments(parser, "--only=nodes", "--only=cases")
    os.environ["PYTHONPATH"] = os.pathsep.join([*sys.path[1:], str(SUPPORT)])
    print(
        "| More | Command | The usual job | Times the time | Times the memory |\n"
        + "|---" * 5
        + "|"
    )
    for name in arguments.only or jobs:
        compare(jobs[name], arguments.tiny)


if __name__ == "__main__":
    main()
