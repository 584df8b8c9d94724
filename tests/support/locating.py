"""Small models in ONNX's text syntax, and `locate` run on them."""

import onnx
from commands import read_run, run_command


def parsed(graph, weights=None):
    header = '<ir_version: 10, opset_import: ["": 20, "com.microsoft": 1, "local": 1]>'
    model = onnx.parser.parse_model(f"{header} g {graph}")
    for name, array in (weights or {}).items():
        model.graph.initializer.append(onnx.numpy_helper.from_array(array, name))
    return model


def save(folder, graph, weights=None, name="model.onnx", **options):
    onnx.save(parsed(graph, weights), folder / name, **options)


def locate(folder, backend, *options, code=0, output="out"):
    arguments = ("model.onnx", f"--output={output}", *options)
    return run_command(
        folder, "locate", *arguments, *[f"--backend={backend}"] * bool(backend), code=code
    )


def failing_nodes(folder):
    nodes = read_run(folder / "out")["trace"]["nodes"]
    return [node for node in nodes if node["status"] not in ("pass", "unsupported")]


def culprits(folder):
    return [(node["index"], node["op"]) for node in failing_nodes(folder)]
