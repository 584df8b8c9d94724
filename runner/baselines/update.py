"""Rewrites a baseline from a run, keeping what people added to it."""

import tomllib
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import tomlkit
from tomlkit.items import AbstractTable, Comment, Item, Table

from onnx_conformance.reports.files import write_atomically
from onnx_conformance.reports.results import Result
from onnx_conformance.runner.baselines.baseline import FORMAT_VERSION, Baseline

_HEADER = f"""\
# Known non-passes; any other case must pass. Rewritten by --onnx-update-baseline, which keeps
# comments and reasons: "node/test_x" = {{ status = "error", reason = "why" }}
format_version = {FORMAT_VERSION}
"""


@dataclass(slots=True)
class _Line:
    """An entry or a heading with the comments above it, which move with it."""

    item: Any
    comments: list[str] = field(default_factory=list)


@dataclass(slots=True)
class _Section:
    heading: _Line
    entries: dict[str, _Line] = field(default_factory=dict)


def update_baseline(
    baseline: Baseline, results: Sequence[Result], stale: Mapping[str, Sequence[str]]
) -> str:
    """Entries for cases that did not run stay as they are. Gives a line for the summary."""
    is_new = "format_version" not in tomllib.loads(baseline.text)
    preamble, sections, closing = _parse(f"{baseline.text}\n{_HEADER if is_new else ''}")
    changes = Counter(dict.fromkeys(("added", "changed", "removed"), 0))
    statuses: dict[tuple[str, str], str] = {(r["backend"], r["case"]): r["status"] for r in results}
    statuses |= {(backend, case): "pass" for backend, cases in stale.items() for case in cases}
    for (backend, case), status in statuses.items():
        entries = sections.setdefault(backend, _Section(_Line(tomlkit.table()))).entries
        known = baseline.entries.get((backend, case))
        if status == "pass":
            changes["removed"] += entries.pop(case, None) is not None
        elif known is None:
            entries[case] = _Line(tomlkit.item(status))
            changes["added"] += 1
        elif known.status != status:
            entries[case].item = _with_status(entries[case].item, status)
            changes["changed"] += 1
    lines = [preamble.rstrip()]
    for backend, section in sorted(sections.items()):
        lines += ["", *_rendered(f"[{tomlkit.key(backend).as_string()}]", section.heading)]
        for case, line in sorted(section.entries.items()):
            lines += _rendered(f"{tomlkit.string(case).as_string()} = {_value(line.item)}", line)
    write_atomically(baseline.path, "\n".join([*lines, *closing, ""]))
    return f"baseline {baseline.path}: {', '.join(f'{n} {word}' for word, n in changes.items())}"


def _parse(text: str) -> tuple[str, dict[str, _Section], list[str]]:
    """tomlkit keeps comments but cannot sort, so the document is taken apart into lines."""
    preamble, pending = "", list[str]()
    sections: dict[str, _Section] = {}

    def line_of(item: Item) -> _Line:
        line = _Line(item, pending.copy())
        pending.clear()
        return line

    def read_body(table: AbstractTable, entries: dict[str, _Line]) -> None:
        for key, item in table.value.body:
            if key is not None:
                entries[key.key] = line_of(item)
                if isinstance(item, Table):  # written as [backend."case"]
                    inner: dict[str, _Line] = {}
                    read_body(item, inner)
                    for line in inner.values():
                        entries[key.key].comments += [*line.comments, *_comment(line.item)]
            elif isinstance(item, Comment):
                pending.append(item.as_string().strip())

    for key, item in tomlkit.parse(text).body:
        if key is not None and isinstance(item, AbstractTable):
            section = sections.get(key.key) or _Section(line_of(item))
            read_body(item, sections.setdefault(key.key, section).entries)
        elif key is not None:
            preamble += "\n".join(_rendered(f"{key.key} = {item.as_string()}", line_of(item)))
        elif isinstance(item, Comment):
            pending.append(item.as_string().strip())
    return preamble, sections, pending


def _with_status(item: Item, status: str) -> Item:
    if isinstance(item, AbstractTable):
        item["status"] = status
        return item
    replacement = tomlkit.item(status)
    replacement.trivia.comment = item.trivia.comment
    return replacement


def _value(item: Item) -> str:
    if not isinstance(item, Table):
        return item.as_string()
    inline = tomlkit.inline_table()
    inline.update(item.unwrap())
    return inline.as_string()


def _comment(item: Item) -> list[str]:
    return [item.trivia.comment] if item.trivia.comment else []


def _rendered(text: str, line: _Line) -> list[str]:
    return [*line.comments, "  ".join([text, *_comment(line.item)])]
