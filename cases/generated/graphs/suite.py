"""Lists the graphs, record by record. Only building one tells whether it is valid."""

from collections.abc import Iterator
from functools import partial

from onnx_conformance.cases.case import Case, Entry
from onnx_conformance.cases.generated.graphs.chains import CHAIN, chain, chained_spaces, chains_from
from onnx_conformance.cases.generated.graphs.factors import Changes
from onnx_conformance.cases.generated.graphs.near_misses import Search, Variant, assembled
from onnx_conformance.cases.generated.graphs.pattern import all_patterns
from onnx_conformance.cases.suites import Query


def entries(query: Query) -> list[Entry]:
    listed: list[Entry] = []
    for pattern in all_patterns().values():
        if query.record in ("", pattern.name):
            search = Search(pattern)
            listed += map(_entry, search.near_misses())
            for suffix in query.sample_suffixes():
                listed += (_entry(each, suffix) for each in search.sample(suffix))
    for first in chained_spaces():
        if not query.record or query.record.startswith(f"{CHAIN}-{first}-"):
            for suffix in ("", *query.sample_suffixes()):
                listed += (_entry(each, suffix) for each in chains_from(first, suffix))
    return listed


def _entry(variant: Variant, suffix: str = "") -> Entry:
    given = variant.name.partition("_")[0], variant.changes, suffix
    load, plainer = partial(_case, *given), partial(_plainer, *given)
    return Entry(f"graph/{variant.name}", variant.subject, load, plainer)


def _plainer(record: str, changes: Changes, suffix: str) -> Iterator[Entry]:
    """With one more factor at its first level."""
    if pattern := all_patterns().get(record):
        for undone in changes:
            rest = {name: level for name, level in changes.items() if name != undone}
            if assembly := assembled(pattern, pattern.graph(rest, suffix)):
                yield _entry(Variant(record, rest, assembly.subject), suffix)


def _case(record: str, changes: Changes, suffix: str) -> Case:
    return (all_patterns().get(record) or chain(record)).case(changes, suffix)
