
// The table. Its filters, order and page live in the address, so that Back and a reload restore all of them at once.
const PAGE_ROWS = 50;
const FILTERS = ["search", "kind", "from", "to"];
const view = { key: "order", direction: 1, page: 0, shown: rows };
const collator = new Intl.Collator(undefined, { numeric: true });

function nameCell(row) {
  const standing = row.viewpoint == null ? null : `Viewpoint ${row.viewpoint}` + (row.rank == null ? "" : `, rank ${row.rank}`);
  const remarks = [standing, row.message ?? `Against ${row.reference}`].filter(Boolean);
  return [row.query, " ", ...row.badges.map(badge), ...remarks.map((remark) => element("small", {}, remark))];
}

const columns = [
  { key: "query", title: "Name", cell: nameCell },
  ...measures.filter(({ key }) => key !== "uncertainty").map(({ key, title, digits, meaning }) => (
    { key, title, meaning, cell: (row) => [key === "score" ? scoreText(row) : decimals(row[key], digits)] })),
];
const thumbnails = [
  ["Query", (row) => picture(row.pictures)],
  ["Reference", (row) => picture(row.referencePictures)],
  ["Heat map", (row) => picture(row.pictures, "heat", row.regions)],
];

function tableRow(row, place) {
  const cells = columns.map(({ key, title, cell }) => {
    const made = element("td", { className: key === "query" ? "name" : "number" }, ...cell(row));
    made.dataset.title = title;
    return made;
  });
  const onclick = () => openRow(view.shown, place);
  const onkeydown = (event) => {
    if (event.key !== "Enter" && event.key !== " ") return;
    event.preventDefault();
    onclick();
  };
  const pictures = thumbnails.map(([, draw]) => element("td", { className: "thumbnail" }, draw(row)));
  return element("tr", { tabIndex: 0, onclick, onkeydown }, ...cells, ...pictures);
}

function drawRows() {
  view.page = Math.max(0, Math.min(view.page, Math.ceil(view.shown.length / PAGE_ROWS) - 1));
  const first = view.page * PAGE_ROWS;
  const page = view.shown.slice(first, first + PAGE_ROWS);
  byId("rows").replaceChildren(...page.map((row, at) => tableRow(row, first + at)));
  byId("count").value = page.length ? `${count(first + 1)}–${count(first + page.length)} of ${count(view.shown.length)}` : "No rows match";
  byId("previous").ariaDisabled = first === 0;
  byId("next").ariaDisabled = first + PAGE_ROWS >= view.shown.length;
}

function select() {
  const [words, kind] = [byId("search").value.toLowerCase().split(/\s+/).filter(Boolean), byId("kind").value];
  const [from, to] = [byId("from").valueAsNumber, byId("to").valueAsNumber];
  const has = (row, word) => [row.query, row.reference, row.viewpoint].some((name) => name?.toLowerCase().includes(word));
  // The bounds apply to the score as it is shown.
  const inRange = ({ score }) => (score == null ? isNaN(from) && isNaN(to) : !(+decimals(score) < from || +decimals(score) > to));
  const isOfKind = (row) => kind === "all" || kind === row.status || row.badges.includes(kind);
  const compare = (a, b) => {
    if (a == null || b == null) return (a == null) - (b == null);
    return view.direction * (typeof a === "string" ? collator.compare(a, b) : a - b);
  };
  view.shown = rows.filter((row) => isOfKind(row) && inRange(row) && words.every((word) => has(row, word)));
  view.shown.sort((a, b) => compare(a[view.key], b[view.key]));
  columns.forEach(({ key }, at) => {
    byId("columns").children[at].ariaSort = key !== view.key ? "none" : view.direction > 0 ? "ascending" : "descending";
  });
  drawRows();
}

// Shows the rows after a change, from their top.
function update(change = {}) {
  const wasBelowTop = byId("results").getBoundingClientRect().top < 0;
  Object.assign(view, { page: 0 }, change);
  select();
  const state = [...FILTERS.map((id) => [id, byId(id).value]), ...["key", "direction", "page"].map((name) => [name, view[name]])];
  history.replaceState(null, "", "#" + new URLSearchParams(state));
  if (wasBelowTop) byId("results").scrollIntoView();
}

function restore() {
  const state = new URLSearchParams(location.hash.slice(1));
  FILTERS.forEach((id) => (byId(id).value = state.get(id) ?? ""));
  byId("kind").value ||= "all";
  view.key = columns.find(({ key }) => key === state.get("key"))?.key ?? "order";
  Object.assign(view, { direction: state.get("direction") === "-1" ? -1 : 1, page: parseInt(state.get("page")) || 0 });
  select();
}

function header({ key, title, meaning }) {
  const onclick = () => update({ key, direction: key === view.key ? -view.direction : 1 });
  return element("th", { onclick, title: meaning ?? "" }, element("button", { className: "link" }, title));
}

byId("columns").append(...columns.map(header), ...thumbnails.map(([title]) => element("th", { className: "thumbnail" }, title)));
byId("filters").oninput = () => update();
byId("filters").onreset = () => setTimeout(() => update({ key: "order", direction: 1 }));
byId("filters").onsubmit = () => false;
byId("previous").onclick = () => update({ page: view.page - 1 });
byId("next").onclick = () => update({ page: view.page + 1 });
byId("viewer").onclose = () => {
  const page = Math.floor(viewer.place / PAGE_ROWS);
  if (page !== view.page) update({ page });
  byId("rows").children[viewer.place % PAGE_ROWS]?.focus();
};
addEventListener("pageshow", restore);
addEventListener("hashchange", restore);
restore();
