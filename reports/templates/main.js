// Chooses the view for the URL, and listens to the keyboard.

const VIEWS = [
  run.trace && {
    name: "trace",
    title: "Along the graph",
    draw: traceView,
    filters: ["q", "status"],
  },
  run.comparison && {
    name: "changes",
    title: "Changes",
    draw: changesView,
    filters: ["q", "change"],
  },
  {
    name: "overview",
    title: "Overview",
    draw: divergencesView,
    filters: ["q", "runtime", "status", "type", "alone"],
  },
  { name: "matrix", title: "Operators", draw: matrixView, filters: ["q", "runtime", "status"] },
  {
    name: "cases",
    title: "All cases",
    draw: casesView,
    filters: ["q", "runtime", "status", "type"],
  },
].filter(Boolean);

const [tabs, overview, filters, view, themeButton] = [
  "tabs",
  "overview",
  "filters",
  "view",
  "theme",
].map((id) => document.getElementById(id));
const places = new Map(); // by address: how far it was scrolled, and which stop had the focus

const stops = () => [...view.querySelectorAll(".stop")].filter((stop) => stop.checkVisibility());
const isDark = () =>
  route.theme ? route.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;

function render() {
  readRoute();
  const current = VIEWS.find(({ name }) => name === route.view) ?? VIEWS[0];
  const inner = route.case
    ? detailView
    : route.op && current.name === "matrix"
      ? operatorView
      : undefined;
  document.documentElement.dataset.theme = route.theme ?? "";
  themeButton.textContent = isDark() ? "Light theme" : "Dark theme";
  tabs.replaceChildren(...VIEWS.map((each) => tab(each, each === current)));
  overview.hidden = current.name !== "overview" || Boolean(inner);
  for (const link of overview.querySelectorAll("a")) {
    link.dataset.target ??= link.hash;
    link.hash =
      link.dataset.target + (route.theme ? `&${new URLSearchParams({ theme: route.theme })}` : "");
  }
  showFilters(filters, inner ? [] : current.filters);
  try {
    view.replaceChildren(h("div", (inner ?? current.draw)()));
  } catch (error) {
    view.replaceChildren(
      h("p.warning", `This view cannot be drawn; the results may be damaged (${error}).`),
    );
    throw error;
  }
}

// Another view keeps the filters that it has too.
function tab({ name, title, filters: kept }, isCurrent) {
  const dropped = FILTERS.filter((key) => !kept.includes(key) || (route.op && key !== "q"));
  const href = address({ ...without(dropped), ...OUT_OF_DETAIL, ...OUT_OF_OPERATOR, view: name });
  return h("a", { href, "aria-current": isCurrent ? "page" : undefined }, title);
}

function onNavigation({ oldURL, newURL }) {
  places.set(oldURL, { top: scrollY, stop: stops().indexOf(document.activeElement) });
  render();
  const { top = 0, stop = -1 } = places.get(newURL) ?? {};
  (stops()[stop] ?? view).focus({ preventScroll: true });
  scrollTo(0, top);
}

function onKey(event) {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  const isTyping = event.target.matches("input, select");
  const step = (by) => {
    const all = stops();
    all[Math.max(0, Math.min(all.length - 1, all.indexOf(document.activeElement) + by))]?.focus();
  };
  if (isTyping) {
    if (event.key !== "Enter" || !event.target.matches("input")) return;
    step(1);
  } else if (event.key === "/" && !filters.hidden) filters.elements.q.select();
  else if (event.key === "j") step(1);
  else if (event.key === "k") step(-1);
  else if (event.key === "Escape") view.querySelector("a.back")?.click();
  else return;
  event.preventDefault();
}

history.scrollRestoration = "manual";
buildFilters(filters, render);
themeButton.onclick = () => {
  history.replaceState(null, "", address({ theme: isDark() ? "light" : "dark" }));
  render();
};
addEventListener("hashchange", onNavigation);
addEventListener("keydown", onKey);
render();
