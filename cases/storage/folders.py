"""Case folders in ONNX's standard layout: `model.onnx` beside `test_data_set_N/`."""

import json
import math
import os
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import onnx

from onnx_conformance.cases.case import (
    Case,
    DataSet,
    DiscoveryError,
    Entry,
    Expectation,
    Subject,
    Tolerance,
)
from onnx_conformance.cases.models.walking import fed_inputs, inline_external_data
from onnx_conformance.cases.storage.manifest import Manifest
from onnx_conformance.cases.storage.model_files import read_model
from onnx_conformance.cases.storage.value_files import read_value
from onnx_conformance.kernels.compiler import compile_model
from onnx_conformance.kernels.datatypes import DataType
from onnx_conformance.kernels.errors import InvalidInput, blaming, require
from onnx_conformance.kernels.tensor import Tensor
from onnx_conformance.kernels.value_types import type_from_proto, type_to_proto
from onnx_conformance.kernels.values import Value, describe, fits, type_of

# data.json keeps what the standard layout has no place for under this key.
EXTENSION = "onnx_conformance"
FORMAT_VERSION = 1

_DATA_SET = r"test_data_set_([0-9]+)"


def folder_entries(roots: Sequence[Path]) -> list[Entry]:
    folders: dict[Path, Path] = {}
    manifests: dict[Path, Manifest | None] = {}
    for root in roots:
        if not root.is_dir():
            problem = "is not a folder" if root.exists() else "does not exist"
            raise DiscoveryError(f"{root} {problem}; give a folder that holds case folders")
        top = Path(os.path.abspath(root))  # noqa: PTH100 (resolve() would lose a link's name)
        found = list(_case_folders(top))
        for export in {top, top.parent, *(folder.parent.parent for folder in found)}:
            manifests[export] = manifest = Manifest.read(export)
            # A case that has gone from an export is listed all the same, so that it is missed.
            exported = (export / case for case in (manifest.cases if manifest else ()))
            found += [folder for folder in exported if folder.is_relative_to(top)]
        if not found:
            raise DiscoveryError(f"{root} holds no case: a model.onnx beside a test_data_set_0/")
        folders |= {folder.resolve(): folder for folder in found}
    named = sorted(_ids(list(folders.values())).items())
    return [
        Entry(id_, _subject(folder), partial(read_case, folder, manifests[folder.parent.parent]))
        for id_, folder in named
    ]


def _case_folders(root: Path) -> Iterator[Path]:
    seen: set[Path] = set()

    def refuse(error: OSError) -> None:
        raise DiscoveryError(f"cannot read {error.filename}: {error.strerror}")

    for parent, subfolders, files in os.walk(root, onerror=refuse, followlinks=True):
        folder = Path(parent)
        is_new = folder.resolve() not in seen
        seen.add(folder.resolve())
        has_data = any(re.fullmatch(_DATA_SET, name, re.IGNORECASE) for name in subfolders)
        if is_new and (has_data or "model.onnx" in map(str.lower, files)):
            yield folder
        visible = (name for name in subfolders if not name.startswith((".", "__MACOSX")))
        subfolders[:] = sorted(visible) if is_new and not has_data else []


def _ids(folders: list[Path]) -> dict[str, Path]:
    """`<parent>/<name>`, with more of the path only where two cases would share an id."""
    ids: dict[str, Path] = {}
    depth = 2
    while folders:
        tails = ["/".join(folder.parts[-depth:]) for folder in folders]
        counts = Counter(tails)
        ids |= {tail: f for tail, f in zip(tails, folders, strict=True) if counts[tail] == 1}
        folders = [f for tail, f in zip(tails, folders, strict=True) if counts[tail] > 1]
        depth += 1
    return ids


def _subject(folder: Path) -> Subject:
    """Listing never fails: what is wrong with a case is reported when it runs."""
    try:
        subject = Subject.of(read_model(_model_path(folder)))
    except (InvalidInput, OSError):
        return Subject()
    try:
        stored = _settings(folder).get(EXTENSION, {}).get("subject", {})
    except InvalidInput:
        return subject
    fields = {"op": str, "domain": str, "opset": int, "version": int}
    known: dict[str, Any] = {k: v for k, v in stored.items() if type(v) is fields.get(k)}
    return replace(subject, **known)


def read_case(folder: Path, manifest: Manifest | None = None, *, validate: bool = True) -> Case:
    try:
        if manifest:
            manifest.verify(folder)
        path = _model_path(folder)
        model, settings = read_model(path), _settings(folder)
        with blaming(path):
            inline_external_data(model, folder)
            if validate:
                compile_model(model)
        numbered = _numbered(folder, _DATA_SET)
        require(numbered, f"{folder / 'test_data_set_0'}: the folder is missing")
        data_sets = tuple(_data_set(each, model, validate) for each in numbered.values())
    except OSError as error:
        raise InvalidInput(f"{error.filename}: {error.strerror}") from None
    own = settings.get(EXTENSION, {})
    given = {key: float(settings[key]) for key in ("rtol", "atol") if key in settings}
    expectation = Expectation("stored", Tolerance(**given), is_tractable=False)
    if not all(data.expected for data in data_sets):
        is_open = not given and not any(data.expected for data in data_sets)
        expectation = replace(expectation, source="oracle", is_open_to_reference=is_open)
    elif own.get("expected_from") == "ref":
        expectation = replace(expectation, source="ref", is_tractable=True)
    return Case(model.SerializeToString(), data_sets, expectation, str(own.get("rule", "")))


def _model_path(folder: Path) -> Path:
    """`model.onnx`, or else the only model there is, as in the model zoo's archives."""
    models = [p for p in folder.iterdir() if p.suffix.lower() == ".onnx" and p.name[0] != "."]
    return _named(folder, "model.onnx") or (
        models[0] if len(models) == 1 else folder / "model.onnx"
    )


def _named(folder: Path, name: str) -> Path | None:
    matches = sorted(path for path in folder.iterdir() if path.name.lower() == name)
    require(len(matches) <= 1, f"{folder}: {' and '.join(p.name for p in matches)} are ambiguous")
    return matches[0] if matches else None


def _numbered(folder: Path, pattern: str) -> dict[int, Path]:
    found: dict[int, Path] = {}
    for path in sorted(folder.iterdir()):
        if match := re.fullmatch(pattern, path.name, re.IGNORECASE):
            other = found.setdefault(int(match[1]), path)
            require(other is path, f"{folder}: {other.name} and {path.name} are ambiguous")
    return dict(sorted(found.items()))


def _settings(folder: Path) -> dict[str, Any]:
    path = _named(folder, "data.json")
    if path is None:
        return {}
    with blaming(path):
        try:
            stored = json.loads(path.read_bytes())
        except (ValueError, RecursionError, OSError) as error:
            raise InvalidInput(f"not valid JSON ({error})") from None
        require(isinstance(stored, dict), "it must hold a JSON object")
        settings = {key.strip().lower(): value for key, value in stored.items()}
        require(len(settings) == len(stored), "two keys differ only in letter case")
        for key in ("rtol", "atol"):
            value = settings.get(key, 0)
            is_valid = type(value) in (int, float) and 0 <= value < math.inf
            require(is_valid, f"{key} must be a finite number, zero or more, not {value!r}")
        own = settings.get(EXTENSION, {})
        is_object = isinstance(own, dict) and isinstance(own.get("subject", {}), dict)
        require(is_object, f"{EXTENSION} and its subject must be objects")
        version = own.get("format_version", FORMAT_VERSION)
        require(version == FORMAT_VERSION, f"format {version} needs a newer onnx-conformance")
        return settings


def read_inputs(folder: Path, model: onnx.ModelProto, *, validate: bool = True) -> list[Value]:
    """The inputs of one `test_data_set_N` folder, bound by position."""
    infos = fed_inputs(model)
    files = _files(folder, "input", len(infos))
    inputs = []
    for path, info in zip(files, infos, strict=True):
        declared = type_from_proto(info.type)
        inputs.append(read_value(path, declared, folder.parent))
        if validate and not fits(declared, inputs[-1]):
            if _gives_only_a_type(info.name, model) and fits(
                declared, inputs[-1], check_shape=False
            ):
                info.type.CopyFrom(type_to_proto(type_of(inputs[-1])))
                continue
            wanted = onnx.helper.printable_value_info(info)
            raise InvalidInput(f"{path}: {describe(inputs[-1])} does not fit the input {wanted}")
    return inputs


def _gives_only_a_type(name: str, model: onnx.ModelProto) -> bool:
    """Old CastLike cases declare one shape for such an input and feed another, harmlessly."""
    nodes = model.graph.node
    return all(
        node.op_type in ("Cast", "CastLike") and name not in node.input[:1] for node in nodes
    )


def _data_set(folder: Path, model: onnx.ModelProto, validate: bool) -> DataSet:
    inputs = tuple(read_inputs(folder, model, validate=validate))
    if not _numbered(folder, r"output_([0-9]+)\.pb"):
        return DataSet(inputs)
    outputs = model.graph.output
    expected = tuple(
        read_value(path, type_from_proto(info.type), folder.parent)
        for path, info in zip(_files(folder, "output", len(outputs)), outputs, strict=True)
    )
    budgets, rms_budgets = (_budgets(folder, stem, expected) for stem in ("budget", "rms"))
    return DataSet(inputs, expected, budgets, rms_budgets)


def _budgets(folder: Path, stem: str, expected: Sequence[Value]) -> tuple[Tensor | None, ...]:
    files = _numbered(folder, rf"{stem}_([0-9]+)\.pb")
    budgets = tuple(_budget(files[i], x) if i in files else None for i, x in enumerate(expected))
    return budgets if files else ()


def _files(folder: Path, role: str, count: int) -> list[Path]:
    files = _numbered(folder, rf"{role}_([0-9]+)\.pb")
    for index, path in files.items():
        require(index < count, f"{path}: the model has only {count} {role}s")
    return [files.get(index, folder / f"{role}_{index}.pb") for index in range(count)]


def _budget(path: Path, expected: Value) -> Tensor:
    budget = read_value(path, None, path.parent.parent)
    if not (isinstance(budget, Tensor) and isinstance(expected, Tensor)):
        raise InvalidInput(f"{path}: only a tensor can have a budget")
    with blaming(path):
        require(budget.shape == expected.shape, f"{budget} does not fit the output {expected}")
        require((budget.view(DataType.DOUBLE) >= 0).all(), "a budget cannot be negative or NaN")
    return budget
