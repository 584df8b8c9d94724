// Previews of values: one alone, and several side by side.

const MAX_INPUT_COLUMNS = 3;

function indexText(position, shape) {
  if (!shape.length) return "scalar";
  const index = [];
  for (const length of shape.toReversed()) {
    index.unshift(position % length);
    position = Math.floor(position / length);
  }
  return `[${index}]`;
}

const sameShape = (a, b) => String(a.shape) === String(b.shape);

function cutNote(shown, count, noun) {
  return (
    shown.length < count &&
    h("p.muted", `Cut: ${shown.length} of ${counted(count, noun)} are shown.`)
  );
}

// A line for each run of neighbours along the last axis, led by the index at which it starts.
function tensorText({ shape, positions, values }) {
  if (!shape.length) return values.join();
  const lines = [];
  positions.forEach((position, i) => {
    if (position % shape.at(-1) === 0 || positions[i - 1] !== position - 1) {
      lines.push([`${indexText(position, shape)}:`]);
    }
    lines.at(-1).push(values[i]);
  });
  return lines.map((line) => line.join("  ")).join("\n");
}

function valueAlone(preview) {
  const tensors = preview.tensors.map((tensor) => [
    tensor.path && h("p.mono", `${tensor.path} ${tensor.summary}`),
    tensor.count
      ? h("pre.values", { tabindex: 0 }, tensorText(tensor))
      : h("p.muted", "It has no elements."),
    cutNote(tensor.positions, tensor.count, "element"),
  ]);
  return [
    tensors,
    !preview.tensor_count && h("p.muted", "It holds nothing."),
    cutNote(preview.tensors, preview.tensor_count, "tensor"),
  ];
}

// `sides` are {title, preview}, the expected value first. A table for each tensor within them.
function sideBySide(sides, inputs) {
  const paths = new Set(sides.flatMap((side) => side.preview.tensors.map((tensor) => tensor.path)));
  const isPlain = sides.every((side) => side.preview.tensors[0]?.path === "");
  const summaries = sides.map(({ title, preview }) => [
    h("dt", title),
    h("dd.mono", preview.summary, cutNote(preview.tensors, preview.tensor_count, "tensor")),
  ]);
  const tables = [...paths].map((path) => {
    const columns = sides.map(({ title, preview }) => ({
      title,
      tensor: preview.tensors.find((tensor) => tensor.path === path),
    }));
    return [path && h("h4.mono", path), elementTable(columns, path ? [] : inputs)];
  });
  return h("div", !isPlain && h("dl", summaries), tables);
}

function elementTable(columns, inputs) {
  const tensors = columns.map((column) => column.tensor).filter(Boolean);
  const [first] = tensors;
  const longest = tensors.reduce((a, b) => (b.count > a.count ? b : a));
  const isAligned = tensors.every((tensor) => sameShape(tensor, first));
  const positions = [...new Set(tensors.flatMap((tensor) => tensor.positions))].sort(
    (a, b) => a - b,
  );
  const beside = inputs
    .map(({ name, value }) => ({
      title: `input ${name}`,
      tensor: value?.tensors[0],
      isInput: true,
    }))
    .filter(({ tensor }) => tensor?.path === "" && sameShape(tensor, first))
    .filter(({ tensor }) => isAligned && String(tensor.positions) === String(positions));
  const all = [...beside.slice(0, MAX_INPUT_COLUMNS), ...columns];
  const heads = all.map(({ title, tensor, isInput }) => {
    const differs = !isInput && tensor?.summary !== columns[0].tensor?.summary;
    const summary = h(differs ? "span.mono.wrong" : "span.mono", tensor?.summary ?? "not shown");
    return h(isInput ? "th.aside" : "th", title, summary);
  });
  const gap = (count) =>
    count > 0 &&
    h("tr.gap", h("td", { colspan: all.length + 1 }, `${count.toLocaleString("en")} not shown`));
  const rows = positions.map((position, i) => [
    gap(position - (positions[i - 1] ?? -1) - 1),
    h(
      "tr",
      h("th", isAligned ? indexText(position, first.shape) : position),
      all.map((column) => elementCell(column, position)),
    ),
  ]);
  rows.push(gap(longest.count - (positions.at(-1) ?? -1) - 1));
  return [
    h(
      "div.scroll",
      { tabindex: 0 },
      table("elements", [isAligned ? "index" : "flat index", ...heads], rows),
    ),
    longest.count === 0 && h("p.muted", "There are no elements."),
    cutNote(positions, longest.count, "element"),
  ];
}

function elementCell({ tensor, isInput }, position) {
  const value = tensor?.values[tensor.positions.indexOf(position)];
  if (isInput) return h("td.aside", value);
  return h(tensor?.wrong?.includes(position) ? "td.wrong" : "td", value);
}
