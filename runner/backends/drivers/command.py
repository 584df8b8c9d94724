"""A program in any language, run once for each case folder."""

import os
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path

import onnx

from onnx_conformance.cases.case import Case, DataSet, Feeds
from onnx_conformance.cases.storage.folder_writer import case_files, write_files
from onnx_conformance.cases.storage.value_files import read_value
from onnx_conformance.kernels.errors import InvalidInput, require
from onnx_conformance.kernels.value_types import type_from_proto
from onnx_conformance.kernels.values import Value
from onnx_conformance.runner.backends.answer import Outputs
from onnx_conformance.runner.backends.driver import ProgramFailed
from onnx_conformance.runner.backends.exits import ending, signal_name
from onnx_conformance.runner.backends.spec import BackendError, BackendSpec

_PLACEHOLDER = "{case}"
_UNSUPPORTED = 77  # a skipped test, as Automake and Meson have it


class Command:
    version = ""

    def __init__(self, words: Sequence[str]) -> None:
        has_place = any(_PLACEHOLDER in word for word in words)
        self._words = words if has_place else [*words, _PLACEHOLDER]

    def run(self, model: bytes, feeds: Feeds) -> Outputs:
        case = Case(model, tuple(DataSet(tuple(inputs)) for inputs in feeds))
        files = case_files(case)
        del files["data.json"]  # how the outputs are judged is not the program's concern
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as name:
            folder = Path(name)
            data_sets = [folder / f"test_data_set_{number}" for number in range(len(feeds))]
            for each in data_sets:  # one with no inputs has no file to bring it about
                each.mkdir()
            write_files(folder, files)
            self._execute(folder)
            try:
                return Outputs([_outputs(each, case.model) for each in data_sets])
            except InvalidInput as error:
                problem = str(error).replace(f"{folder}{os.sep}", "")
                raise ProgramFailed("error", problem) from None

    def _execute(self, folder: Path) -> None:
        """It shares our output, memory cap and process group, and so ends when we are ended."""
        words = [word.replace(_PLACEHOLDER, str(folder)) for word in self._words]
        try:
            code = subprocess.call(words, stdin=subprocess.DEVNULL)
        except OSError as error:
            raise BackendError(f"{words[0]}: {error.strerror}") from None
        if code == _UNSUPPORTED:
            raise ProgramFailed("unsupported", "it declined")
        if code:
            raise ProgramFailed("crash" if signal_name(code) else "error", ending(code))


def _outputs(folder: Path, model: onnx.ModelProto) -> tuple[Value, ...]:
    infos = {folder / f"output_{index}.pb": info for index, info in enumerate(model.graph.output)}
    for path in sorted(folder.glob("output_*.pb")):
        require(path in infos, f"{path}: the model has no such output")
        # No bytes would parse as an empty sequence or optional.
        require(not path.is_file() or path.stat().st_size, f"{path}: the file is empty")
    # A dense tensor is read without its declaration, which would excuse uint16 for bfloat16.
    return tuple(
        read_value(
            path,
            None if info.type.HasField("tensor_type") else type_from_proto(info.type),
            folder.parent,
        )
        for path, info in infos.items()
    )


def start(spec: BackendSpec) -> Command:
    return Command(spec.program())
