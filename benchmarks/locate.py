"""Time `locate` on MiniLM beside one run of the same model on the reference, as whole processes.

It downloads Xenova/all-MiniLM-L6-v2, and needs the extra `real-models`.
"""

import argparse
import sys
import tempfile
from pathlib import Path

import numpy as np
from huggingface_hub import hf_hub_download
from suites import measure

ONE_RUN = """
import sys, numpy, onnx
from onnx_conformance.kernels import backend
backend.prepare(onnx.load(sys.argv[1])).run(dict(numpy.load("inputs.npz")))
"""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--backend", default="onnxruntime")
    parser.add_argument("--tokens", type=int, default=128)
    arguments = parser.parse_args()
    model = hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")
    tokens = np.random.default_rng(0).integers(1000, 30000, (1, arguments.tokens))
    ones = np.ones_like(tokens)
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        np.savez(
            folder / "inputs.npz", input_ids=tokens, attention_mask=ones, token_type_ids=0 * ones
        )
        once = measure([sys.executable, "-c", ONE_RUN, model], folder, runs=3)
        program = str(Path(sys.executable).with_name("onnx-conformance"))
        options = [f"--backend={arguments.backend}", "--inputs=inputs.npz", "--output=out"]
        located = measure([program, "locate", model, *options], folder)
    print(f"one run on ref: {once.seconds:.2f} s, {once.peak_mb:.0f} MB")
    print(f"locate: {located.seconds:.2f} s, {located.peak_mb:.0f} MB in its largest process")
    time, memory = located.seconds / once.seconds, located.peak_mb / once.peak_mb
    print(f"ratio: {time:.1f} times the time, {memory:.1f} times the memory")


if __name__ == "__main__":
    main()
