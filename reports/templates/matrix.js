// Operators by runtime, each opening into versions by type.

let operatorIndex;

// Every operator that exists or was run, with its direct results and those that merely involve it.
function operators() {
  if (operatorIndex) return operatorIndex;
  const byKey = new Map();
  function entry(domain, op) {
    const key = JSON.stringify([domain, op]);
    if (!byKey.has(key)) byKey.set(key, { domain, op, versions: {}, direct: [], indirect: [] });
    return byKey.get(key);
  }
  for (const [domain, ops] of Object.entries(run.operators)) {
    for (const [op, versions] of Object.entries(ops)) entry(domain, op).versions = versions;
  }
  const lists = new Map();
  for (const subject of subjects) {
    const entries = subject.op ? subject.ops.map((op) => entry(subject.domain, op)) : [];
    lists.set(
      subject,
      entries.map((each) => (subject.isDirect ? each.direct : each.indirect)),
    );
  }
  for (const result of run.results) for (const list of lists.get(result.subject)) list.push(result);
  const order = (a, b) => a.domain.localeCompare(b.domain) || a.op.localeCompare(b.op);
  return (operatorIndex = [...byKey.values()].sort(order));
}

// How many cases have each grade on a runtime, gravest first.
function gradeCounts(results, runtime) {
  const grades = new Map();
  for (const result of results) {
    const verdict = verdictOf(result, runtime);
    if (verdict) grades.set(result.case, gradeOf(verdict));
  }
  const counts = new Map(GRADES.map((grade) => [grade, 0]));
  for (const grade of grades.values()) counts.set(grade, counts.get(grade) + 1);
  return [...counts].filter(([, count]) => count);
}

function gradeCell(results, runtime, target) {
  const counts = gradeCounts(results, runtime);
  if (!counts.length) return h("td", h("span.badge.untested", "untested"));
  const links = counts.map(([grade, count]) => {
    const title = `${count} ${GRADE_NAMES[grade] ?? grade}`;
    const href = address({ ...target, q: "", runtime: runtime.key, status: grade });
    return h(`a.badge.${grade}`, { href, title, "aria-label": title }, count);
  });
  return h("td", h("div.counts", links));
}

function gradeLegend(results) {
  const used = new Set(results.map(gradeOf));
  for (const { oracle } of results) if (oracle) used.add(gradeOf(oracle));
  const grades = [...GRADES.filter((grade) => used.has(grade)), "untested"];
  const badges = grades.map((grade) => h(`span.badge.${grade}`, GRADE_NAMES[grade] ?? grade));
  return h("p.counts", badges);
}

const shownRuntimes = () => (chosenRuntime() ? [chosenRuntime()] : runtimes);
const operatorTitle = ({ domain, op }) => [
  op,
  domain !== "ai.onnx" && h("span.muted", ` ${domain}`),
];

function matrixView() {
  const matches = searchFilter();
  const columns = shownRuntimes();
  const hasStatus = (result) =>
    columns.some(
      (runtime) => verdictOf(result, runtime) && hasChosenStatus(verdictOf(result, runtime)),
    );
  const chosen = operators().filter(
    ({ domain, op, direct }) =>
      matches(() => `${op} ${domain}`.toLowerCase()) && (!route.status || direct.some(hasStatus)),
  );
  const rows = chosen.map((operator) => {
    const target = { op: operator.op, domain: operator.domain };
    const link = h("a.stop", { href: address({ ...target, q: "" }) }, operatorTitle(operator));
    return h(
      "tr",
      h("th", link),
      columns.map((runtime) => gradeCell(operator.direct, runtime, target)),
    );
  });
  return [
    h("h2", { role: "status" }, counted(chosen.length, "operator")),
    h(
      "p.muted",
      "The cases that run each operator itself, by status. Open one to see its versions and types.",
    ),
    gradeLegend(run.results),
    rows.length
      ? h(
          "div.scroll",
          table("matrix", ["Operator", ...columns.map((runtime) => runtime.title)], rows),
        )
      : h("p.empty", "Nothing matches. ", clearLink()),
  ];
}

function operatorView() {
  const operator = operators().find(
    ({ op, domain }) => op === route.op && domain === (route.domain ?? "ai.onnx"),
  );
  const href = address({ ...OUT_OF_OPERATOR, ...without(FILTERS) });
  const back = h("p", h("a.back", { href }, "← All operators"));
  if (!operator) return [back, h("p.empty", `This run has no operator ${route.op}.`)];
  const { direct, indirect } = operator;
  const listed = route.version
    ? direct.filter((result) => result.subject.version === route.version)
    : [...direct, ...indirect];
  const narrowing = [
    route.version && `version ${route.version}`,
    route.type,
    GRADE_NAMES[route.status] ?? route.status,
    chosenRuntime()?.title,
  ];
  const everything = h("a", { href: address({ ...without(FILTERS), version: "" }) }, "Show all");
  return [
    back,
    h("h2", operatorTitle(operator)),
    h("p", specLink(operator.domain, operator.op)),
    narrowing.some(Boolean) && [
      h("p", `Only ${narrowing.filter(Boolean).join(", ")}. `, everything),
      caseList(listed, "h3"),
    ],
    h("h3", "Versions by type"),
    gradeLegend(direct),
    h(
      Object.keys(operator.versions).length > 3 ? "div.cards.stacked" : "div.cards",
      runtimes.map((runtime) =>
        h("article.card", h("h3", runtime.title), versionTable(operator, runtime)),
      ),
    ),
    indirect.length > 0 &&
      h("p.muted", "Expanded twins and graphs of several operators are listed, but fill no cell."),
    !narrowing.some(Boolean) && listed.length > 0 && caseList(listed, "h3"),
  ];
}

function versionTable({ versions: defined, direct }, runtime) {
  const tested = [...new Set(direct.map((result) => result.subject))];
  const versions = [
    ...new Set([...Object.keys(defined), ...tested.map((subject) => subject.version)]),
  ].sort((a, b) => b - a);
  const typesOf = (subject) => (subject.tested.length ? subject.tested : [""]);
  const types = [...new Set([...Object.values(defined).flat(), ...tested.flatMap(typesOf)])];
  const rows = types
    .sort((a, b) => a.localeCompare(b, "en", { numeric: true }))
    .map((type) => {
      const typed = direct.filter((result) => typesOf(result.subject).includes(type));
      const cells = versions.map((version) => {
        const results = typed.filter((result) => result.subject.version === version);
        const isAbsent =
          !results.length && Object.hasOwn(defined, version) && !defined[version].includes(type);
        return isAbsent
          ? h("td.absent", "not in spec")
          : gradeCell(results, runtime, { version, type });
      });
      return h("tr", h("th", type || "unknown"), cells);
    });
  const heads = versions.map((version) => (version ? `version ${version}` : "unknown version"));
  return h("div.scroll", { tabindex: 0 }, table("versions", ["Type", ...heads], rows));
}
