"""The `reproduce` command that a result offers for each runtime that diverged."""

import shlex
import zlib
from collections.abc import Sequence

from onnx_conformance.reports.output_folder import safe_name
from onnx_conformance.reports.results import Result
from onnx_conformance.runner.backends.spec import BackendSpec
from onnx_conformance.runner.judging.result import blamed_runtimes
from onnx_conformance.runner.plugin.settings import Settings

_SHARED_OPTIONS = ("--onnx-cases=", "--onnx-timeout=", "--onnx-retry=")


def add_reproduce_commands(result: Result, settings: Settings) -> None:
    typed = (each for each in settings.rerun_options if each.startswith(_SHARED_OPTIONS))
    options = [each.replace("--onnx-", "--", 1) for each in typed]
    if settings.constants:
        options.append("--constants")
    if not any(each.startswith("--cases=") for each in options):  # they are from the ini file
        options += [f"--cases={folder}" for folder in settings.query.folders]
    for verdict, own, other in blamed_runtimes(result, *settings.backends[result["backend"]]):
        words = [f"--backend={_spelled(own)}", *options]
        if "precision" in verdict:
            words.append(f"--precision={verdict['precision']}")
        if other != own.oracle(None):
            words.append(f"--oracle={_spelled(other) if other else 'none'}")
        case = result["case"]
        words.append(f"--output={_folder(case, own, words)}")
        words = [*words, "--", case] if case.startswith("-") else [case, *words]
        verdict["reproduce"] = shlex.join(["onnx-conformance", "reproduce", *words])


def _folder(case: str, runtime: BackendSpec, options: Sequence[str]) -> str:
    """One that no other command has, since `reproduce` refuses a folder that is in use."""
    digest = zlib.crc32(ascii([case, *options]).encode())
    name = safe_name(case.rpartition("/")[2])
    return f"{name}-{safe_name(runtime.target)[:20]}-{digest:08x}"


def _spelled(spec: BackendSpec) -> str:
    """With the options that an oracle gets unasked."""
    target = f"{spec.transform}+{spec.target}" if spec.transform else spec.target
    return ",".join([target, *(f"{key}={value}" for key, value in spec.options.items())])
