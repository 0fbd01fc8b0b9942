const list = one("main"), search = one("#search input"), above = one("#above");
const unseen = new Set();  // urgent rows that arrived out of sight
const topOf = element => element.getBoundingClientRect().top;
let pointer, shownSearch = search.value, scrollWanted = history.state?.scroll;

// The rows that the reader may be about to click or is reading, best first.
function anchors() {
  const rows = all("a.row"), from = pointer ?? (list.scrollTop > 0 || one("a.row:focus") ? topOf(list) : Infinity);
  return rows.filter(row => row.getBoundingClientRect().bottom > from).slice(0, 5).map(row => [row.id, topOf(row)]);
}

function show(fresh) {
  const isNewSearch = one("#rows", fresh).dataset.search !== shownSearch;
  const before = new Set(all("a.row").map(row => row.id)), held = anchors(), focused = document.activeElement.id;
  shownSearch = one("#rows", fresh).dataset.search;
  swap(fresh);
  document.getElementById(focused)?.focus({ preventScroll: true });
  if (isNewSearch) {
    list.scrollTop = scrollWanted ?? 0;
  } else {
    const [id, top] = held.find(([id]) => document.getElementById(id)) ?? [];
    if (id) list.scrollTop += topOf(document.getElementById(id)) - top;
    for (const row of all(":is(#flagged, #retake) a.row")) if (!before.has(row.id)) unseen.add(row.id);
  }
  scrollWanted = undefined;
  announce();
}

function announce() {
  for (const id of unseen) {
    const row = document.getElementById(id);
    if (!row || topOf(row) >= topOf(list)) unseen.delete(id);
  }
  above.hidden = !unseen.size;
  above.textContent = `↑ ${unseen.size} new above`;
  const flagged = one("#count-flagged").textContent;
  document.title = flagged === "0" ? "Worklist" : `(${flagged}) Worklist`;
}

const refresh = keepFresh(
  () => [`/rows${location.search}`, { method: "POST", body: new URLSearchParams({ search: search.value }) }], show,
);

search.addEventListener("input", () => {
  sessionStorage.search = search.value;
  refresh();
});
one("#search").addEventListener("submit", event => event.preventDefault());
// A year is changed with each digit that is typed.
one("#day").addEventListener("change", ({ target }) => target.value.startsWith("0") || target.form.submit());
above.addEventListener("click", () => list.scrollTo(0, 0));
list.addEventListener("scroll", announce);
list.addEventListener("pointermove", event => pointer = event.clientY);
list.addEventListener("pointerleave", () => pointer = undefined);
list.addEventListener("click", () => {
  history.replaceState({ scroll: list.scrollTop }, "");
  // Next and Previous follow the list as it was seen, since a read moves a case.
  sessionStorage.cases = JSON.stringify(all("a.row").map(row => row.pathname));
});

search.value ||= sessionStorage.search ?? "";
if (search.value.trim() !== shownSearch) refresh();
else list.scrollTop = scrollWanted ?? 0;
announce();
