// The error along the graph of one model.

const CHART = { height: 280, left: 58, right: 14, top: 14, bottom: 34, margin: 20 };
const LINKED_CULPRITS = 200;
const MOST_NAMED = 6;

// A node that breaks the spec is not the backend's fault.
const isCulprit = (node) => isFailing(node) && node.status !== "invalid";

const isUnjudged = (node) => node.status === "unsupported";

// Nodes that fail only together share a case, and are one culprit.
function traceRows(nodes, results) {
  const rows = new Map();
  nodes.forEach((node, position) => {
    const key = (isCulprit(node) && node.case) || node;
    const result = results.get(node.case);
    if (!rows.has(key)) rows.set(key, { ...node, nodes: [], result });
    rows.get(key).nodes.push(node);
    rows.get(key).position = position;
  });
  for (const row of rows.values()) {
    if (run.trace.against) {
      row.error = row.nodes.findLast((node) => node.own_error)?.own_error;
      row.total_error = row.nodes.findLast((node) => node.total_error)?.total_error;
    } else if (row.nodes.length > 1) {
      row.error = row.result && detailsOf(row.result).budget_used;
    }
  }
  return [...rows.values()];
}

function traceView() {
  const { model, backend, against, nodes, whole, idle } = run.trace;
  const own = run.results.filter((result) => result.backend === backend);
  const results = new Map([...run.results, ...own].map((result) => [result.case, result]));
  const rows = traceRows(nodes, results);
  const matches = searchFilter(route.q);
  const listed = rows.filter((row) => hasStatus(row, route.status) && matches(searchableRow(row)));
  const size = (row) =>
    Number.isNaN(numberOf(row.error)) ? (isCulprit(row) ? Infinity : -1) : numberOf(row.error);
  listed.sort(
    (a, b) => isCulprit(b) - isCulprit(a) || size(b) - size(a) || a.position - b.position,
  );
  const culprits = rows.filter(isCulprit);
  const unjudged = nodes.filter(isUnjudged);
  const summary = `${counted(culprits.length, "culprit")} among ${counted(nodes.length, "node")}`;
  const subject = against ? `${model} against ${against}` : `${model} on ${backend}`;
  const notes = [
    `${counted(nodes.length - unjudged.length, "node")} judged.`,
    ...reasonCounts(unjudged),
    idle > 0 && `${counted(idle, "more node")} did not run, or had no output that anything reads.`,
    whole && `${whole.message[0].toUpperCase()}${whole.message.slice(1)}.`,
    against && culprits.length > 1 && `The first culprit is ${rowTitle(culprits[0])}.`,
  ];
  return [
    h("h2", "The error along the graph"),
    h(
      "p.verdict",
      `${subject}: ${summary}${unjudged.length ? `; ${unjudged.length} not judged` : ""}.`,
    ),
    h(
      "ul.judged",
      notes.filter(Boolean).map((note) => h("li", note)),
    ),
    nodes.length > 0 && traceChart(nodes, rows),
    rowList("nodes", ["Status", "Node, culprits first", "Its own error"], listed, nodeRow),
  ];
}

function searchableRow(row) {
  const ops = row.nodes.map((node) => node.op);
  const name = [rowTitle(row), ...row.nodes.map(nodeTitle)].join(" ");
  return searchable({
    ops,
    statuses: [row.status],
    runtime: run.trace.backend,
    name,
    prose: [row.message],
  });
}

function reasonCounts(unjudged) {
  const counts = new Map();
  for (const node of unjudged) {
    const reason = (node.message ?? "no reason is recorded").split(": ")[0];
    counts.set(reason, (counts.get(reason) ?? 0) + 1);
  }
  return [...counts].map(([reason, count]) => `${counted(count, "node")} not judged: ${reason}.`);
}

const nodeTitle = (node) => `#${node.index} ${node.op} ${node.name}`.trimEnd();

function rowTitle({ path = [], nodes }) {
  const way = (each) => (each.iteration === undefined ? each.graph : `iteration ${each.iteration}`);
  const titles = nodes.map(nodeTitle);
  const others = titles.length > MOST_NAMED ? titles.splice(MOST_NAMED - 1) : [];
  if (others.length) titles.push(`${others.length} more`);
  return [...path.flatMap((each) => [nodeTitle(each), way(each)]), titles.join(" + ")].join(" > ");
}

function errorPhrase(row) {
  if (row.error === undefined) {
    if (isUnjudged(row)) return h("span.muted", "not judged");
    const isInner = run.trace.against && !isCulprit(row);
    return h("span.muted", isInner ? "judged with a later node" : "no comparable output");
  }
  if (!run.trace.against) return `${row.error} × budget`;
  return `${row.error} of its size; ${row.total_error} with what it inherits`;
}

function nodeRow(row) {
  const isFusion = row.nodes.length > 1 && !run.trace.against;
  const note = isFusion ? "Each is right alone; they fail only together." : row.message;
  return listItem(
    badge(row),
    row.result ? caseLink(row.result, rowTitle(row)) : h("span", rowTitle(row)),
    h("span", errorPhrase(row)),
    note && h("p.under.member.clipped", { title: note }, note),
  );
}

// Whole decades, with a row of their own for zero below them and for infinity above.
function logScale(rows) {
  const errors = rows.flatMap((row) => [row.error, row.total_error]).map(numberOf);
  const logs = errors.map(Math.log10).filter(Number.isFinite);
  const low = Math.max(-8, Math.floor(logs.reduce((a, b) => Math.min(a, b), -1)));
  const high = Math.ceil(logs.reduce((a, b) => Math.max(a, b), run.trace.against ? 0 : 1));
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
    const number = Math.abs(power) < 4 ? `${Number(`1e${power}`)}` : `1e${power}`;
    const multiple = power === 0 ? "budget" : `${number}×`;
    ticks.push([10 ** power, run.trace.against ? number : multiple]);
  }
  return { y, ticks };
}

function traceChart(nodes, rows) {
  const { against } = run.trace;
  const width = document.querySelector("main").clientWidth;
  const { y, ticks } = logScale(rows);
  const [culprits, last] = [rows.filter(isCulprit), nodes.length - 1];
  const span = width - CHART.left - CHART.right - 20;
  const x = (position) => CHART.left + 10 + (last ? (span * position) / last : span / 2);
  const point = (row, error) => `${x(row.position).toFixed(1)} ${y(numberOf(error)).toFixed(1)}`;
  const level = (error) => `M${CHART.left} ${y(error)}H${width - CHART.right}`;
  const cross = (node) => `M${point(node, node.error)}m-5-5l10 10m0-10l-10 10`;
  // One path for each kind of mark, since an element for each of thousands of nodes is slow.
  const path = (kind, steps) => svg(`path.${kind}`, { d: steps.join("") });
  const measured = rows.filter((row) => !Number.isNaN(numberOf(row.error)));
  const totals = measured.filter((row) => row.total_error).sort((a, b) => a.position - b.position);
  const marks = culprits.slice(0, LINKED_CULPRITS).map((row) => {
    const href = row.result && address({ case: row.result.case, backend: row.result.backend });
    const mark = svg("path.culprit", { d: cross(row), "pointer-events": "bounding-box" });
    return svg("a", { href, tabindex: -1 }, svg("title", rowTitle(row)), mark);
  });
  const labels = new Set([0, 0.25, 0.5, 0.75, 1].map((share) => Math.round(share * last)));
  const label = (node) => [...(node.path ?? []), node].map((each) => each.index).join(".");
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
    [...labels].map((at) =>
      svg(
        "text",
        { x: x(at), y: CHART.height - 4, "text-anchor": "middle" },
        `#${label(nodes[at])}`,
      ),
    ),
    path(
      "skipped",
      rows.filter(isUnjudged).map((row) => `M${point(row, "0")}m0 7v7`),
    ),
    path(
      "own",
      measured.filter((node) => !isCulprit(node)).map((node) => `M${point(node, node.error)}h0`),
    ),
    against
      ? path(
          "total",
          totals.map((row, at) => `${at ? "L" : "M"}${point(row, row.total_error)}`),
        )
      : path("budget", [level(1)]),
    path("culprit", culprits.slice(LINKED_CULPRITS).map(cross)),
    marks,
  );
  const caption = [
    "● a node's own error",
    "✕ a culprit",
    against ? "─ with what it inherits" : "╌ the budget",
    "| not judged",
  ];
  return h("figure", chart, h("div.legend.muted", spaced(caption.map((text) => h("span", text)))));
}
