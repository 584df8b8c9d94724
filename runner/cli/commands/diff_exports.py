"""Show which cases differ between two exports.

Exits with 1 if any does. The files themselves are compared, whatever the manifests say.
"""

import argparse
from pathlib import Path

from onnx_conformance.cases.case import DiscoveryError
from onnx_conformance.cases.storage.folder_writer import write_files
from onnx_conformance.cases.storage.layout import case_folders
from onnx_conformance.cases.storage.manifest import (
    MANIFEST_FILE,
    Manifest,
    changed_files,
    hash_folder,
)
from onnx_conformance.reports.output_folder import new_folder
from onnx_conformance.reports.text import printable
from onnx_conformance.runner.cli.arguments import add_output


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("old", type=Path, metavar="OLD", help="an export's folder")
    parser.add_argument("new", type=Path, metavar="NEW", help="another")
    add_output(parser, "also write the list to DIR/changes.txt", required=False)


def run(arguments: argparse.Namespace) -> int:
    old, new = _as_on_disk(arguments.old), _as_on_disk(arguments.new)
    lines = [
        f"{name}: {old.environment.get(name)} -> {new.environment.get(name)}"
        for name, _ in changed_files(old.environment, new.environment)
    ]
    counts = dict.fromkeys(("added", "removed", "changed", "unchanged"), 0)
    for case in sorted({*old.cases, *new.cases}):
        before, after = old.cases.get(case, {}), new.cases.get(case, {})
        files = ", ".join(name for name, _ in changed_files(before, after))
        change = "changed" if before and after else "added" if after else "removed"
        counts[change if files else "unchanged"] += 1
        if files:
            lines.append(f"{change} {case}" + (f": {files}" if before and after else ""))
    lines.append(", ".join(f"{count} {change}" for change, count in counts.items()))
    text = printable("\n".join(lines))
    if arguments.output:
        with new_folder(arguments.output) as draft:
            write_files(draft, {"changes.txt": f"{text}\n".encode()})
    print(text)
    return int(counts["unchanged"] < sum(counts.values()))


def _as_on_disk(export: Path) -> Manifest:
    manifest = Manifest.read(export)
    if manifest is None:
        raise DiscoveryError(f"{export} is not an export: it has no {MANIFEST_FILE}")
    present = (folder.relative_to(export).as_posix() for folder in case_folders(export))
    cases = {case: hash_folder(export / case) for case in {*manifest.cases, *present}}
    return Manifest(manifest.environment, cases)
