// The error along the graph of one model.

const CHART = { height: 280, left: 58, right: 14, top: 14, bottom: 34, margin: 20 };
const LINKED_CULPRITS = 200;

// A node that breaks the spec is not the backend's fault.
const isCulprit = (node) => isFailing(node) && node.status !== "invalid";

function traceView() {
  const { model, backend, nodes } = run.trace;
  const culprits = nodes.filter(isCulprit);
  const skipped = nodes.filter((node) => node.error === undefined && !isCulprit(node));
  const own = run.results.filter((result) => result.backend === backend);
  const results = new Map([...run.results, ...own].map((result) => [result.case, result]));
  const matches = searchFilter();
  const listed = nodes.filter(
    (node) =>
      hasChosenStatus(node) &&
      matches(() => `${node.name} ${node.op} ${node.message ?? ""}`.toLowerCase()),
  );
  const size = (node) =>
    Number.isNaN(numberOf(node.error)) ? (isCulprit(node) ? Infinity : -1) : numberOf(node.error);
  listed.sort((a, b) => isCulprit(b) - isCulprit(a) || size(b) - size(a) || a.index - b.index);
  const summary = `${counted(culprits.length, "culprit")} among ${counted(nodes.length, "node")}`;
  const heads = ["Status", "Node, culprits first", "Its own error"];
  return [
    h("h2", "The error along the graph"),
    h(
      "p.verdict",
      `${model} on ${backend}: ${summary}${skipped.length ? `; ${skipped.length} not judged` : ""}.`,
    ),
    nodes.length > 0 && traceChart(nodes, culprits, skipped, results),
    rowList("nodes", heads, listed, (node) => nodeRow(node, results.get(node.case))),
  ];
}

const nodeTitle = (node) => `#${node.index} ${node.op} ${node.name}`;

function nodeRow(node, result) {
  const multiple = (text) => (text === undefined ? undefined : `${text} × budget`);
  return h(
    "li",
    badge(node),
    result ? caseLink(result, nodeTitle(node)) : h("span", nodeTitle(node)),
    h(
      "span",
      multiple(node.error) ??
        h("span.muted", isCulprit(node) ? "no comparable output" : "not judged"),
    ),
    node.message && h("p.under.member.clipped", { title: node.message }, node.message),
  );
}

// Whole decades, with a row of their own for zero below them and for infinity above.
function logScale(nodes) {
  const errors = nodes.map((node) => numberOf(node.error));
  const logs = errors.map(Math.log10).filter(Number.isFinite);
  const low = Math.max(-8, Math.floor(logs.reduce((a, b) => Math.min(a, b), -1)));
  const high = Math.ceil(logs.reduce((a, b) => Math.max(a, b), 1));
  const [top, bottom] = [CHART.top, CHART.height - CHART.bottom];
  function y(error) {
    if (error <= 0) return bottom;
    if (!Number.isFinite(error)) return top;
    const share = (Math.max(low, Math.log10(error)) - low) / (high - low);
    return bottom - CHART.margin - share * (bottom - top - 2 * CHART.margin);
  }
  const step = Math.ceil((high - low) / 8);
  const ticks = [
    [0, "0"],
    [Infinity, "∞"],
  ];
  for (let power = Math.ceil(low / step) * step; power <= high; power += step) {
    ticks.push([
      10 ** power,
      power === 0 ? "budget" : Math.abs(power) < 4 ? `${Number(`1e${power}`)}×` : `1e${power}×`,
    ]);
  }
  return { y, ticks };
}

function traceChart(nodes, culprits, skipped, results) {
  const width = document.querySelector("main").clientWidth;
  const { y, ticks } = logScale(nodes);
  const ordered = nodes.toSorted((a, b) => a.index - b.index);
  const [first, last] = [ordered[0].index, ordered.at(-1).index];
  const span = width - CHART.left - CHART.right - 20;
  const x = (index) =>
    CHART.left + 10 + (last > first ? (span * (index - first)) / (last - first) : span / 2);
  const point = (node, error) => `${x(node.index).toFixed(1)} ${y(numberOf(error)).toFixed(1)}`;
  const level = (error) => `M${CHART.left} ${y(error)}H${width - CHART.right}`;
  const cross = (node) => `M${point(node, node.error)}m-5-5l10 10m0-10l-10 10`;
  // One path for each kind of mark, since an element for each of thousands of nodes is slow.
  const path = (kind, steps) => svg(`path.${kind}`, { d: steps.join("") });
  const measured = ordered.filter((node) => !Number.isNaN(numberOf(node.error)));
  const marks = culprits.slice(0, LINKED_CULPRITS).map((node) => {
    const result = results.get(node.case);
    const href = result && address({ case: result.case, backend: result.backend });
    const mark = svg("path.culprit", { d: cross(node), "pointer-events": "bounding-box" });
    return svg("a", { href, tabindex: -1 }, svg("title", nodeTitle(node)), mark);
  });
  const labels = new Set(
    [0, 0.25, 0.5, 0.75, 1].map((share) => Math.round(first + share * (last - first))),
  );
  const chart = svg(
    "svg.trace",
    {
      viewBox: `0 0 ${width} ${CHART.height}`,
      role: "img",
      "aria-label": "The error of each node, on a log scale",
    },
    path(
      "grid",
      ticks.map(([error]) => level(error)),
    ),
    ticks.map(([error, text]) =>
      svg("text", { x: CHART.left - 6, y: y(error) + 4, "text-anchor": "end" }, text),
    ),
    [...labels].map((index) =>
      svg("text", { x: x(index), y: CHART.height - 4, "text-anchor": "middle" }, `#${index}`),
    ),
    path(
      "skipped",
      skipped.map((node) => `M${point(node, "0")}m0 7v7`),
    ),
    path(
      "own",
      measured.filter((node) => !isCulprit(node)).map((node) => `M${point(node, node.error)}h0`),
    ),
    path("budget", [level(1)]),
    path("culprit", culprits.slice(LINKED_CULPRITS).map(cross)),
    marks,
  );
  const caption = [
    "● a node's own error",
    "✕ a culprit",
    "╌ the budget",
    "| not judged",
  ];
  return h(
    "figure",
    chart,
    h(
      "div.legend.muted",
      caption.map((text) => h("span", text)),
    ),
  );
}
