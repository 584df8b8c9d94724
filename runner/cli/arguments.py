"""Arguments that several commands share, with the meaning that they have under pytest."""

import argparse
import math
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from onnx_conformance.reports.results import PRECISIONS
from onnx_conformance.reports.text import printable
from onnx_conformance.runner.backends.built_in import parse_retries
from onnx_conformance.runner.backends.spec import BackendSpec
from onnx_conformance.runner.pipeline import Pipeline
from onnx_conformance.runner.workers.worker import DEFAULT_TIMEOUT, Limits


def add_output(parser: argparse.ArgumentParser, text: str, *, required: bool = True) -> None:
    parser.add_argument("--output", type=Path, metavar="DIR", required=required, help=text)


def add_backend(parser: argparse.ArgumentParser, *, required: bool = True) -> None:
    parser.add_argument(
        "--backend", metavar="NAME", required=required, help="as for pytest, with its options"
    )
    parser.add_argument(
        "--timeout",
        type=_seconds,
        default=DEFAULT_TIMEOUT,
        metavar="SECONDS",
        help="for each run on the backend (default: %(default)g)",
    )
    parser.add_argument(
        "--precision", type=str.lower, choices=PRECISIONS, help="as --onnx-precision"
    )
    parser.add_argument("--retry", type=_retries, metavar="LIST", help="as --onnx-retry")


@contextmanager
def start_pipeline(arguments: argparse.Namespace, oracle: str | None = None) -> Iterator[Pipeline]:
    spec, limits = BackendSpec.parse(arguments.backend), Limits(arguments.timeout)
    pipeline = Pipeline(spec, spec.oracle(oracle), limits, arguments.precision, arguments.retry)
    try:
        yield pipeline
    finally:
        for ending in pipeline.close():
            print(printable(str(ending)), file=sys.stderr)


def _retries(text: str) -> list[str]:
    try:
        return parse_retries(text)
    except ValueError as error:
        raise argparse.ArgumentTypeError(str(error)) from None


def _seconds(text: str) -> float:
    if not 0 < float(text) < math.inf:
        raise argparse.ArgumentTypeError(f"must be a number above zero, not {text}")
    return float(text)
