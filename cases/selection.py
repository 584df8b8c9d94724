"""Which cases a run covers: the sources to list, and the filters on them."""

import difflib
import re
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from onnx_conformance.cases.case import DEFAULT_DOMAIN, DiscoveryError, Entry, Subject
from onnx_conformance.cases.official.suite import node_entries
from onnx_conformance.kernels.datatypes import DataType
from onnx_conformance.kernels.schema import OWN, standard_versions

SUITES = ("node", "edge", "generated")
DEFAULT_SUITES = ("node", "edge")
DEFAULT_BUDGET = 10
_SEEDED = re.compile(r"_seed[0-9]+-[0-9]+$")
_TYPE_ALIASES = {"float32": "float", "float64": "double"}


@dataclass(frozen=True, slots=True)
class Selection:
    """Names as the user typed them. An empty filter lets everything through."""

    suites: Sequence[str] = ()
    folders: Sequence[Path] = ()
    ops: Sequence[str] = ()
    domains: Sequence[str] = ()
    types: Sequence[str] = ()
    excluded_types: Sequence[str] = ()
    opsets: str = ""
    seed: int | None = None
    budget: int | None = None

    def entries(self) -> list[Entry]:
        return self.filtered(self.listed())

    def listed(self) -> list[Entry]:
        """Before the filters, except that our own suites list only the chosen operators."""
        suites = _known("suite", self.suites, [*SUITES, "all"])
        if "all" in suites:
            suites = set(SUITES)
        elif not suites and not self.folders:
            suites = set(DEFAULT_SUITES)
        listed = [entry for suite in SUITES if suite in suites for entry in self._suite(suite)]
        if self.folders:
            from onnx_conformance.cases.storage.folders import folder_entries

            listed += folder_entries(self.folders)
        _require_distinct(listed)
        return listed

    def filtered(self, listed: Sequence[Entry]) -> list[Entry]:
        accepts = self._filter([entry.subject for entry in listed])
        if chosen := [entry for entry in listed if accepts(entry.subject)]:
            return chosen
        ops = sorted({op for entry in listed for op in entry.subject.ops if op})
        raise DiscoveryError(
            f"the selection is empty: none of the {len(listed)} cases passes the filters. "
            f"They test these operators: {', '.join(ops) or 'none'}"
        )

    def gone(self, listed: Sequence[Entry], case_ids: Iterable[str]) -> list[str]:
        """Those ids that would be in `listed` if their cases still existed."""
        ids = {entry.id for entry in listed}
        groups = {case_id.rpartition("/")[0] for case_id in ids}
        if self.folders:
            # A folder may hold any part of a suite, and a single case says nothing of its siblings.
            roots = (folder.absolute() for folder in self.folders)
            groups -= {
                root.parent.name for root in roots if f"{root.parent.name}/{root.name}" in ids
            }
            groups -= set(SUITES)
        if self.ops:
            groups.discard("edge")
        prefixes = tuple(f"generated/{op.lower()}_" for op in self.ops) or "generated/"
        return [
            case_id
            for case_id in case_ids
            if case_id not in ids and (group := case_id.rpartition("/")[0]) in groups
            if group != "generated"
            or (case_id.startswith(prefixes) and not _SEEDED.search(case_id))
        ]

    def _suite(self, suite: str) -> list[Entry]:
        ops = {op.lower() for op in self.ops}
        if suite == "node":
            return node_entries()
        if suite == "edge":
            from onnx_conformance.cases.edge.notation import edge_entries

            return edge_entries(ops)
        from onnx_conformance.cases.generated.suite import Search, generated_entries

        usual_budget = 0 if self.seed is None else DEFAULT_BUDGET
        search = Search(self.seed or 0, usual_budget if self.budget is None else self.budget)
        return generated_entries(ops, search)

    def _filter(self, subjects: Sequence[Subject]) -> Callable[[Subject], bool]:
        ops, domains = set[str](), set[str]()
        if self.ops or self.domains:
            standard = standard_versions()
            tested = {op for subject in subjects for op in subject.ops}
            ops = _known("operator", self.ops, {op for _, op in standard} | tested)
            known = {domain or DEFAULT_DOMAIN for domain, _ in standard} | {OWN}
            domains = _known("domain", self.domains, known | {s.domain for s in subjects})
        types, excluded = _types(self.types), _types(self.excluded_types)
        opsets = _opset_range(self.opsets)
        return lambda subject: (
            (not ops or any(op.lower() in ops for op in subject.ops))
            and (not domains or subject.domain.lower() in domains)
            and (not types or not types.isdisjoint(subject.types))
            and excluded.isdisjoint(subject.types)
            and (opsets is None or subject.opset in opsets)
        )


def _known(what: str, names: Iterable[str], available: Collection[str]) -> set[str]:
    """`names` in lower case, each checked against what is available."""
    spelling = {name.lower(): name for name in sorted(available)}
    for name in names:
        if name.lower() not in spelling:
            near = difflib.get_close_matches(name.lower(), spelling, cutoff=0.5)
            hint = f" Did you mean {' or '.join(spelling[n] for n in near)}?" if near else ""
            if not near or len(spelling) < 40:
                hint += f" Available: {', '.join(spelling.values())}."
            raise DiscoveryError(f"unknown {what} {name!r}.{hint}")
    return {name.lower() for name in names}


def _types(names: Iterable[str]) -> set[str]:
    spelled = [_TYPE_ALIASES.get(name.lower(), name) for name in names]
    return _known("type", spelled, [each.label for each in DataType])


def _opset_range(text: str) -> range | None:
    if not text.strip():
        return None
    match = re.fullmatch(r"([0-9]*)(-|\.\.|:)?([0-9]*)", text.replace(" ", ""))
    if not match or not (match[1] or match[3]):
        raise DiscoveryError(f"{text!r} is no opset range; write 18, 13-18, 13- or 1-18")
    last = match[3] if match[2] else match[1]
    return range(int(match[1] or 0), int(last or 2**31) + 1)


def _require_distinct(entries: Iterable[Entry]) -> None:
    seen: set[str] = set()
    for entry in entries:
        if entry.id in seen:
            raise DiscoveryError(
                f"a suite and a folder both have a case {entry.id}; run them apart"
            )
        seen.add(entry.id)


def selection_of(case_ids: Collection[str]) -> Selection:
    """The least that must be listed to find these cases, as far as their ids tell."""
    suites = {case_id.partition("/")[0] for case_id in case_ids}
    if not suites.issubset(SUITES):
        return Selection()
    if suites != {"generated"}:
        return Selection(sorted(suites))
    from onnx_conformance.cases.generated.suite import parse_id

    origins = list(filter(None, map(parse_id, case_ids)))
    widest = max((search for _, search in origins), key=lambda each: each.budget, default=None)
    seed, budget = (widest.seed, widest.budget) if widest else (None, None)
    return Selection(["generated"], ops=[op for op, _ in origins], seed=seed, budget=budget)


def find_entry(case_id: str, folders: Sequence[Path] = ()) -> Entry:
    """A case by its id, or by the test id that pytest prints for it."""
    case_id = case_id.rpartition("::")[2]
    entries = (Selection(folders=folders) if folders else selection_of([case_id])).listed()
    for entry in entries:
        if entry.id == case_id:
            return entry
    near = difflib.get_close_matches(case_id, [entry.id for entry in entries])
    hint = f"did you mean {' or '.join(near)}?" if near else "a case in a folder needs --cases"
    raise DiscoveryError(f"there is no case {case_id}; {hint}")
