"""A TOML file of tables as lines that can be sorted, each with the comments that belong to it.

TOML can spread one entry over dotted keys, a heading of its own or an inline table. So values come
from parsing the whole file, and its statements only say whose each comment is.
"""

import json
import re
import tomllib
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import takewhile
from typing import Any, Self

_BARE_KEY = re.compile(r"[A-Za-z0-9_-]+")
_MAY_END_A_VALUE = re.compile(r"[]}]|\"\"\"|'''")


@dataclass(slots=True)
class Line:
    """An entry, a heading or a key of the root."""

    value: Any = None
    above: list[str] = field(default_factory=list)  # comments and blank lines
    beside: str = ""
    typed: str = ""  # the statement as it stands in the file, for as long as it is true

    def set(self, value: Any) -> None:
        if self.typed:
            *inner, self.beside = _comments(self.typed)
            self.above += inner
        self.value, self.typed = value, ""

    def rendered(self, statement: str) -> list[str]:
        return [*self.above, self.typed or f"{statement}  {self.beside}".rstrip()]


@dataclass(slots=True)
class Table:
    heading: Line = field(default_factory=Line)
    entries: dict[str, Line] = field(default_factory=dict)
    left_over: dict[str, list[str]] = field(default_factory=dict)  # by the entry that they preceded

    def remove(self, key: str) -> None:
        """With the comments right above it. One that a blank line sets apart is not about it."""
        above = self.entries.pop(key).above
        apart = above[: len(above) - len(list(takewhile(bool, reversed(above))))]
        if any(apart):
            self.left_over[key] = apart


@dataclass(slots=True)
class Document:
    root: dict[str, Line] = field(default_factory=dict)
    tables: dict[str, Table] = field(default_factory=dict)
    closing: list[str] = field(default_factory=list)

    @classmethod
    def parse(cls, text: str) -> Self:
        document = cls()
        for name, value in tomllib.loads(text).items():
            if isinstance(value, dict):
                document.tables[name] = Table(entries={k: Line(v) for k, v in value.items()})
            else:
                document.root[name] = Line(value)
        heading: list[str] = []
        for statement, content in _statements(text):
            if not content:
                document.closing.append(statement.strip())
                continue
            is_heading = statement.lstrip().startswith("[")
            path = _path(content) if is_heading else [*heading, *_path(content)]
            heading = path if is_heading else heading
            line = document._owner(path)
            line.above += document.closing
            document.closing = []
            is_whole_entry = not is_heading and len(heading) == 1 and _is_plain_key(statement)
            if is_whole_entry:
                line.typed = statement.strip()
            else:
                *inner, last = _comments(statement)
                line.above += filter(None, [line.beside if last else "", *inner])
                line.beside = last or line.beside
        return document

    def _owner(self, path: list[str]) -> Line:
        if path[0] in self.root:
            return self.root[path[0]]
        table = self.tables[path[0]]
        return table.entries[path[1]] if len(path) > 1 else table.heading

    def data(self) -> dict[str, Any]:
        tables = {
            name: {key: line.value for key, line in table.entries.items()}
            for name, table in self.tables.items()
        }
        return {key: line.value for key, line in self.root.items()} | tables

    def dump(self) -> str:
        lines = []
        for key, line in self.root.items():
            lines += line.rendered(f"{_key(key)} = {_value(line.value)}")
        for name, table in sorted(self.tables.items()):
            heading = table.heading.rendered(f"[{_key(name)}]")
            lines += ["", *heading] if heading[0] and lines[-1] else heading
            for key in sorted(table.entries.keys() | table.left_over.keys()):
                lines += table.left_over.get(key, [])
                if entry := table.entries.get(key):
                    lines += entry.rendered(f"{_value(key)} = {_value(entry.value)}")
        return "\n".join([*lines, *self.closing]).strip() + "\n"


def _statements(text: str) -> Iterator[tuple[str, dict[str, Any]]]:
    """Each is the fewest lines that are TOML by themselves."""
    lines: list[str] = []
    for line in text.split("\n"):
        lines.append(line)
        if len(lines) == 1 or _MAY_END_A_VALUE.search(line):
            statement = "\n".join(lines)
            if (content := _parsed(statement)) is not None:
                yield statement, content
                lines.clear()


def _parsed(text: str) -> dict[str, Any] | None:
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError:
        return None


def _path(content: Any) -> list[str]:
    path = []
    while isinstance(content, dict) and len(content) == 1:
        [(key, content)] = content.items()
        path.append(key)
    return path


def _is_plain_key(statement: str) -> bool:
    """Whether its key has no dots between parts."""
    trials = (_parsed(f"{statement[: m.end()]} 0") for m in re.finditer("=", statement))
    return len(_path(next(filter(None, trials)))) == 1


def _comments(statement: str) -> list[str]:
    """Those within it, and last the one at its end, which may be empty."""
    content, found = repr(_parsed(statement)), {}
    for mark in re.finditer(r"#(?=(.*))", statement):
        start, end = mark.start(), mark.end(1)
        # In a string, a `#` and what follows it cannot be left out.
        if end not in found and repr(_parsed(statement[:start] + statement[end:])) == content:
            found[end] = statement[start:end].rstrip()
    last = found.pop(len(statement), "")
    return [*found.values(), last]


def _key(key: str) -> str:
    return key if _BARE_KEY.fullmatch(key) else _value(key)


def _value(value: Any) -> str:
    match value:
        case str() | bool():  # as in JSON, which leaves only DEL unescaped
            return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")
        case dict():
            return f"{{ {', '.join(f'{_key(k)} = {_value(v)}' for k, v in value.items())} }}"
        case list():
            return f"[{', '.join(map(_value, value))}]"
    return str(value)
