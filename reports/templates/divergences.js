// The divergences, one row for each cause.

const openCauses = new Set();

function divergencesView() {
  if (!run.causes.length) return h("p.empty", "No divergences: no runtime failed a case.");
  const accepts = resultFilter();
  const rows = [];
  for (const cause of run.causes) {
    const runtime = runtimeOf(cause.runtime, cause.isOracle);
    if (route.runtime && route.runtime !== runtime.key) continue;
    const results = cause.members.map((index) => run.results[index]);
    const members = results.filter((result) => accepts(result, verdictOf(result, runtime)));
    if (members.length) rows.push({ cause, runtime, members });
  }
  const cases = new Set(rows.flatMap((row) => row.members.map((result) => result.case)));
  const size = `${counted(rows.length, "cause")} in ${counted(cases.size, "case")}`;
  const heads = ["Difference", "Operator and type", "Runtime", "Who stands alone", "Cases"];
  return [
    h("h2", "Divergences, gravest first ", h("span.muted", { role: "status" }, size)),
    rowList("causes", heads, rows, causeRow),
  ];
}

function causeRow({ cause, runtime, members }) {
  const [first, ...rest] = members;
  const twins = members.filter((result) => result.subject.isTwin).length;
  const member = (result) =>
    h("p.member.clipped", caseLink(result), " ", verdictOf(result, runtime).message);
  return h(
    "li",
    badge(verdictOf(first, runtime)),
    h("span", h("strong", cause.operator), " ", h("span.muted", cause.types)),
    h("span.runtime", runtime.title),
    h("span", cause.outlier),
    h(
      "span",
      counted(members.length, "case"),
      twins > 0 && h("span.muted", ` (${twins} expanded)`),
    ),
    h("div.under", member(first), rest.length > 0 && otherMembers(cause, rest, member)),
  );
}

function otherMembers(cause, members, draw) {
  const details = h("details", h("summary.stop", `and ${members.length} more`));
  function drawOnce() {
    if (details.children.length === 1)
      details.append(...paged(h("div"), members, draw, members[0].index));
  }
  details.ontoggle = () => {
    openCauses[details.open ? "add" : "delete"](cause);
    drawOnce();
  };
  details.open = openCauses.has(cause);
  if (details.open) drawOnce();
  return details;
}
