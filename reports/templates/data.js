// The run, and what its verdicts are called.

const run = JSON.parse(document.getElementById("data").textContent);

const subjects = run.subjects.map(
  ([op, domain, opset, version, types, tested, isDirect, isTwin]) => {
    const title = op ? op + (version && `-${version}`) : "unreadable case";
    return {
      op,
      domain,
      opset,
      version,
      types,
      tested,
      isDirect,
      isTwin,
      title,
      ops: op.split("+"),
    };
  },
);
run.results.forEach((result, index) => {
  result.index = index;
  result.subject = subjects[result.subject];
});

const runtimeOf = (name, isOracle) => ({
  name,
  isOracle,
  key: `${isOracle ? "oracle" : "backend"}:${name}`,
  title: isOracle ? `${name} (oracle)` : name,
});
const runtimes = run.runtimes.map(({ name, isOracle }) => runtimeOf(name, isOracle));

// The part of a result that is about this runtime, if there is one.
function verdictOf(result, runtime) {
  if (runtime.isOracle) return result.oracle?.name === runtime.name ? result.oracle : undefined;
  return result.backend === runtime.name ? result : undefined;
}

let detailLines;
function detailsOf(result) {
  detailLines ??= document.getElementById("details").textContent.split("\n");
  return JSON.parse(detailLines[result.index] || "{}");
}

// A grade is a status, with slight misses and posed passes told apart. Gravest first.
const GRADES = [
  ...run.failing.toSorted(byStatus),
  "precision",
  "disputed",
  "unsupported",
  "lowered",
  "pass",
];
const GRADE_NAMES = { precision: "mismatch in precision", lowered: `pass ${run.posing}` };

function byStatus(a, b) {
  return run.statuses.indexOf(a) - run.statuses.indexOf(b);
}

// How the model was changed before the runtime took it; empty if it was not.
function posingOf({ lowered_opset: opset, lowered_ir_version: version, constants }) {
  const parts = [
    opset && `at opset ${opset}`,
    version && `at IR version ${version}`,
    constants && "with constants",
  ];
  return parts.filter(Boolean).join(", ");
}

function gradeOf(verdict) {
  if (verdict.status === "pass") return posingOf(verdict) ? "lowered" : "pass";
  return verdict.difference === "precision" ? "precision" : verdict.status;
}

const isFailing = (verdict) => run.failing.includes(verdict?.status);

function badge(verdict) {
  const grade = gradeOf(verdict);
  const difference = verdict.difference ? ` in ${verdict.difference}` : "";
  const label = grade === "lowered" ? `pass ${posingOf(verdict)}` : verdict.status + difference;
  return h(`span.badge.${grade}`, label);
}

// What the search looks through.
function searchText(result) {
  const { subject, oracle } = result;
  const words = [result.case, subject.title, ...subject.types, result.message, oracle?.message];
  return (result.searchText ??= words.join(" ").toLowerCase());
}

const SPEC_PAGES = new Map([
  ["ai.onnx", "onnx__"],
  ["ai.onnx.ml", "onnx_aionnxml_"],
  ["ai.onnx.preview", "onnx_aionnxpreview_"],
  ["ai.onnx.preview.training", "onnx_aionnxpreviewtraining_"],
]);

function specLink(domain, op, version) {
  if (!SPEC_PAGES.has(domain) || !/^\w+$/.test(op)) return undefined;
  const anchor = version && domain === "ai.onnx" ? `#${op.toLowerCase()}-${version}` : "";
  const href = `https://onnx.ai/onnx/operators/${SPEC_PAGES.get(domain)}${op}.html${anchor}`;
  return h("a", { href, rel: "noreferrer" }, `Spec of ${op}`);
}
