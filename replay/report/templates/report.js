"use strict";
// Without this script the report is one long page. Text from logs only ever goes through textContent.
const root = document.documentElement;
root.classList.add("js");

addEventListener("DOMContentLoaded", () => {
  const byId = (id) => document.getElementById(id);
  const all = (selector, within = document) => [...within.querySelectorAll(selector)];
  const overview = byId("overview");
  const search = byId("search");
  const filter = byId("filter");
  const rows = all("tr[data-page]");
  const texts = new Map();
  let current = null;

  function show(page) {
    current?.classList.remove("current");
    current = page;
    page.classList.add("current");
    document.title = page === overview ? "Recovery report" : `${page.querySelector("h1").textContent} · Recovery report`;
  }

  function route() {
    const id = location.hash.slice(1);
    // A link to an action that was cut leads to its run.
    const target = byId(id) ?? byId(id.replace(/-\d+$/, "")) ?? overview;
    show(target.closest(".page") ?? overview);
    for (let box = target.closest("details"); box; box = box.parentElement.closest("details")) box.open = true;
    if (target === current) scrollTo(0, 0);
    else target.scrollIntoView({ block: "start" });
    const focused = target.matches(".step, .trial") ? target.querySelector(".number, summary") : target;
    if (id) focused.focus({ preventScroll: true });
  }

  function lowered(element) {
    // Only what came from the runs: the page's own words would match everywhere.
    const quoted = () => all("h1, pre, summary code, .test code, .agent, .notice, .id", element).map((each) => each.textContent);
    if (!texts.has(element)) texts.set(element, quoted().join("\n").toLowerCase());
    return texts.get(element);
  }

  function linkToMatch(row, page, query) {
    const found = all(".step", page).find((each) => lowered(each).includes(query))
      ?? all(".trial", page).find((each) => lowered(each).includes(query));
    if (!found) return;
    const at = lowered(found).indexOf(query);
    const line = lowered(found).lastIndexOf("\n", at) + 1;
    const link = Object.assign(document.createElement("a"), { className: "hit", href: `#${found.id}` });
    link.textContent = lowered(found).slice(Math.max(line, at - 16), at + 80).split("\n")[0];
    row.cells[0].append(link);
  }

  function narrow() {
    const query = search.value.trim().toLowerCase();
    const wanted = filter?.value;
    for (const row of rows) {
      const page = byId(row.dataset.page);
      row.querySelector(".hit")?.remove();
      row.hidden = Boolean(wanted && !row.dataset.is.split(" ").includes(wanted) || query && !lowered(page).includes(query));
      if (query && !row.hidden) linkToMatch(row, page, query);
    }
    const count = rows.filter((row) => !row.hidden).length;
    byId("matches").textContent = query || wanted ? `${count} of ${rows.length} rows match.` : "";
  }

  function setMode(mode) {
    for (const each of all("[data-mode]")) each.hidden = each.dataset.mode !== mode;
    for (const each of all("select.mode")) each.value = mode;
  }

  function switchTheme() {
    const isDark = root.dataset.theme ? root.dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
    root.dataset.theme = isDark ? "light" : "dark";
  }

  function move(step) {
    const stops = all(".stop", current).filter((each) => each.offsetParent);
    const list = stops.length ? stops : all(".trial > summary", current);
    const at = list.indexOf(document.activeElement);
    const next = list[at < 0 ? 0 : at + step];
    if (next?.matches(".number")) location.replace(next.hash);
    next?.focus();
  }

  function turn(step) {
    const pages = rows.filter((row) => !row.hidden).map((row) => row.dataset.page);
    const next = pages[pages.indexOf(current.id) + step];
    if (next) location.hash = next;
  }

  function leave() {
    const row = rows.find((each) => each.dataset.page === current.id);
    if (!row) return;
    history.pushState(null, "", "#failures");
    route();
    row.querySelector("a").focus();
  }

  const keys = {
    "/": () => search.focus(),
    "?": () => byId("keys").showModal(),
    j: () => move(1),
    k: () => move(-1),
    n: () => turn(1),
    p: () => turn(-1),
    t: switchTheme,
    Escape: leave,
  };

  addEventListener("keydown", (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey || byId("keys").open) return;
    if (event.target === search && event.key === "Enter") {
      const row = rows.find((each) => !each.hidden);
      (row?.querySelector(".hit") ?? row?.querySelector("a"))?.click();
    } else if (event.target.matches("input, select")) {
      if (event.key === "Escape") event.target.blur();
    } else if (Object.hasOwn(keys, event.key)) {
      event.preventDefault();
      keys[event.key]();
    }
  });
  search.addEventListener("input", () => {
    if (location.hash !== "#failures") history.pushState(null, "", "#failures");
    show(overview);
    narrow();
    if (getComputedStyle(search.parentElement).position === "sticky") byId("failures").scrollIntoView();
  });
  filter?.addEventListener("change", narrow);
  for (const each of all("select.mode")) each.addEventListener("change", () => setMode(each.value));
  byId("theme").addEventListener("click", switchTheme);
  byId("show-keys").addEventListener("click", keys["?"]);
  addEventListener("hashchange", route);
  setMode("0");
  route();
});
