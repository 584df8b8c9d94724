// What changed since an earlier run.

function changesView() {
  const { date, backends, changes } = run.comparison;
  const matches = searchFilter();
  const chosen = changes.filter(
    (change) =>
      (!route.change || change.kind === route.change) &&
      matches(() => `${change.case} ${change.op}`.toLowerCase()),
  );
  const earlier = [date, ...Object.entries(backends).map((pair) => pair.join(" "))].filter(Boolean);
  return [
    h("h2", "Changes since the earlier run"),
    earlier.length > 0 && h("p.muted", `The earlier run: ${earlier.join(" · ")}`),
    h("p.verdict", run.changeCounts),
    changes.length > 0 &&
      rowList("changes", ["Change", "Case", "Runtime", "Before and after"], chosen, changeRow),
  ];
}

function changeRow(change) {
  const { kind, before, after, oracle } = change;
  return h(
    "li",
    h(`span.badge.${kind}`, kind),
    after ? caseLink(change) : h("span", change.case),
    h("span.runtime", oracle ? `${oracle} (oracle)` : change.backend),
    h("span", before && badge(before), before && after && " → ", after && badge(after)),
  );
}
