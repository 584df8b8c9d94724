// The view and its filters, all of which live in the URL's fragment.

const FILTERS = ["q", "runtime", "status", "type", "alone", "change"];
let route = {};

function readRoute() {
  route = Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
}

// The address of this route with some keys changed; an empty value drops its key.
function address(changes) {
  return `#${new URLSearchParams(Object.entries({ ...route, ...changes }).filter(([, value]) => value))}`;
}

const without = (keys) => Object.fromEntries(keys.map((key) => [key, ""]));
const OUT_OF_DETAIL = without(["case", "backend"]);
const OUT_OF_OPERATOR = without(["op", "domain", "version"]);

const caseLink = (result, text = result.case) =>
  h("a.stop", { href: address({ case: result.case, backend: result.backend }) }, text);

const clearLink = () => h("a", { href: address(without(FILTERS)) }, "Clear the filters");

function searchFilter() {
  const words = (route.q ?? "").toLowerCase().split(/\s+/).filter(Boolean);
  return (text) => words.every((word) => text().includes(word));
}

const chosenRuntime = () => runtimes.find((runtime) => runtime.key === route.runtime);

function hasChosenStatus(verdict) {
  const { status } = route;
  if (status === "failing") return isFailing(verdict);
  return (
    !status || gradeOf(verdict) === status || (status === "mismatch" && verdict.status === status)
  );
}

// Whether a result, and one runtime's verdict in it, pass the filters.
function resultFilter() {
  const matches = searchFilter();
  const { type, alone } = route;
  return (result, verdict) =>
    verdict !== undefined &&
    hasChosenStatus(verdict) &&
    (!type || result.subject.tested.includes(type)) &&
    (!alone || (result.alone ?? "undecided") === alone) &&
    matches(() => searchText(result));
}

function filterChoices() {
  const types = new Set(subjects.flatMap((subject) => subject.tested));
  const plain = (values) => values.map((value) => [value, GRADE_NAMES[value] ?? value]);
  return {
    runtime: ["Any runtime", runtimes.map((runtime) => [runtime.key, runtime.title])],
    status: ["Any status", [["failing", "any failure"], ...plain(GRADES)]],
    type: ["Any type", [...types].sort().map((type) => [type, type])],
    alone: [
      "Whoever stands alone",
      [
        ["backend", "the backend stands alone"],
        ["oracle", "the oracle stands alone"],
        ["expected", "the stored value stands alone"],
        ["all", "no two agree"],
        ["undecided", "undecided"],
      ],
    ],
    change: ["Any change", plain(["regressed", "new", "fixed", "changed", "removed"])],
  };
}

function buildFilters(form, onChange) {
  const label = "Search cases, operators and messages";
  form.append(h("input", { type: "search", name: "q", placeholder: label, "aria-label": label }));
  for (const [name, [any, choices]] of Object.entries(filterChoices())) {
    const options = [["", any], ...choices].map(([value, text]) => h("option", { value }, text));
    form.append(h("select", { name, "aria-label": any }, options));
  }
  form.onsubmit = (event) => event.preventDefault();
  form.oninput = ({ target }) => {
    history.replaceState(null, "", address({ [target.name]: target.value }));
    onChange();
  };
}

function showFilters(form, names) {
  form.hidden = !names.length;
  for (const control of form.elements) {
    control.hidden = !names.includes(control.name);
    if (control.value !== (route[control.name] ?? "")) control.value = route[control.name] ?? "";
  }
}
