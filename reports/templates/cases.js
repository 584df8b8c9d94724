// Every result, gravest first.

function casesView() {
  return caseList(run.results, "h2");
}

function caseList(results, heading) {
  const accepts = resultFilter();
  const runtime = chosenRuntime();
  const byGrade = new Map(GRADES.map((grade) => [grade, []]));
  const seen = new Set(); // an oracle of several backends has each case several times
  for (const result of results) {
    const verdict = runtime ? verdictOf(result, runtime) : result;
    if (!accepts(result, verdict) || seen.has(result.case)) continue;
    if (runtime?.isOracle) seen.add(result.case);
    byGrade.get(gradeOf(verdict)).push(result);
  }
  const chosen = [...byGrade.values()].flat();
  const heads = ["Status", "Case", "Operator and type", "Runtime"];
  return [
    h(heading, { role: "status" }, counted(chosen.length, "result")),
    rowList("cases", heads, chosen, (result) => caseRow(result, runtime?.isOracle)),
  ];
}

function caseRow(result, isOfOracle) {
  const { oracle, subject } = result;
  const verdict = isOfOracle ? oracle : result;
  const dissent =
    !isOfOracle && isFailing(oracle) && h("span.muted", `; ${oracle.name}: `, badge(oracle));
  return h(
    "li",
    badge(verdict),
    caseLink(result),
    h("span", subject.title, " ", h("span.muted", subject.tested.join(", "))),
    h("span.runtime", isOfOracle ? `${oracle.name} (oracle)` : result.backend, dissent),
    verdict.message && h("p.under.member.clipped", verdict.message),
  );
}
