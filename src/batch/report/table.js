
// The table, with its filters, order and pages.
const PAGE_ROWS = 50;
const DEFAULT_ORDER = { key: "order", direction: 1 };
const view = { ...DEFAULT_ORDER, page: 0, shown: rows };
const collator = new Intl.Collator(undefined, { numeric: true });

function nameCell(row) {
  const remarks = [standingOf(row), reasonOf(row) || `Against ${row.reference?.name}`].filter(Boolean);
  const name = element("span", { title: row.query }, row.name);
  return [name, " ", ...row.badges.map(badge), ...remarks.map((remark) => element("small", {}, remark))];
}

const columns = [
  { key: "name", title: "Name", cell: nameCell },
  ...shownMeasures.map((measure) => ({ ...measure, cell: (row) => [measureText(row, measure)] })),
];
const previews = [
  ["Query", (row) => picture(row.pictures, "photo", IS_CHECK ? row.regions : [])],
  ...(truths.length ? [["True photo", (row) => picture(row.truth?.pictures)]] : []),
  ["Reference", (row) => picture(row.reference?.pictures)],
  ...(IS_CHECK ? [] : [["Heat map", (row) => picture(row.pictures, "merit", row.regions)]]),
];

function tableRow(row) {
  const cells = columns.map(({ key, title, cell }) => {
    const made = element("td", { className: key === "name" ? "name" : row[key] == null ? "number absent" : "number" }, ...cell(row));
    made.dataset.title = title;
    return made;
  });
  const onclick = () => openRow(row, view.shown);
  const onkeydown = (event) => {
    if (event.key !== "Enter" && event.key !== " ") return;
    event.preventDefault();
    onclick();
  };
  const pictures = previews.map(([, draw]) => element("td", { className: row.pictures == null ? "preview absent" : "preview" }, draw(row)));
  return element("tr", { tabIndex: 0, className: row.defect ? "unjudged" : "", onclick, onkeydown }, ...cells, ...pictures);
}

const lastPage = () => Math.max(0, Math.ceil(view.shown.length / PAGE_ROWS) - 1);

function drawRows() {
  view.page = Math.max(0, Math.min(view.page, lastPage()));
  const first = view.page * PAGE_ROWS;
  const page = view.shown.slice(first, first + PAGE_ROWS);
  byId("rows").replaceChildren(...page.map(tableRow));
  for (const { children: [previous, range, next] } of document.querySelectorAll(".pager")) {
    range.value = page.length ? `${count(first + 1)}–${count(first + page.length)} of ${count(view.shown.length)}` : "No rows match";
    [previous.ariaDisabled, next.ariaDisabled] = [view.page === 0, view.page === lastPage()];
  }
}

function drawOrder() {
  const column = columns.find(({ key }) => key === view.key);
  const [ascending, descending] = view.key === "name" ? ["A to Z", "Z to A"] : ["lowest first", "highest first"];
  const worstFirst = IS_CHECK ? "rejected frames, then other faults" : rows.some(KINDS["not judged"]) ? "what cannot be judged, then the lowest merit" : "the lowest merit at the top";
  byId("order").value = column ? `Sorted by ${column.title}, ${view.direction > 0 ? ascending : descending}.` : `Sorted worst first: ${worstFirst}.`;
  byId("worst-first").hidden = !column;
  columns.forEach(({ key }, at) => {
    byId("columns").children[at].ariaSort = key !== view.key ? "none" : view.direction > 0 ? "ascending" : "descending";
  });
}

function select() {
  const folded = (text) => text.normalize().toLowerCase();
  const words = folded(byId("search").value).split(/\s+/).filter(Boolean);
  const [from, to] = [byId("from").valueAsNumber, byId("to").valueAsNumber];
  // The shared folder would match every row, so only a word with a slash is sought in the whole path.
  const has = (row, word) => [/[\\/]/.test(word) ? row.query : row.name, row.reference?.name, row.viewpoint]
    .some((name) => name != null && folded(name).includes(word));
  // The bounds apply to the merit as it is shown.
  const inRange = ({ merit }) => (merit == null ? isNaN(from) && isNaN(to) : !(+decimals(merit) < from || +decimals(merit) > to));
  const isOfKind = KINDS[byId("kind").value] ?? (() => true);
  const compare = (a, b) => {
    if (a == null || b == null) return (a == null) - (b == null);
    return view.direction * (typeof a === "string" ? collator.compare(a, b) : a - b);
  };
  view.shown = rows.filter((row) => isOfKind(row) && inRange(row) && words.every((word) => has(row, word)));
  view.shown.sort((a, b) => compare(a[view.key], b[view.key]));
  drawOrder();
  drawRows();
}

// Shows the rows after a change, from their top.
function update(change = {}) {
  const wasBelowTop = byId("results").getBoundingClientRect().top < 0;
  Object.assign(view, { page: 0 }, change);
  select();
  if (wasBelowTop) byId("results").scrollIntoView();
  saveAddress();
}

// Turns to the row at which the viewer was closed.
function focusViewedRow() {
  const place = view.shown.indexOf(viewer.list[viewer.place]);
  if (place < 0) return;
  const page = Math.floor(place / PAGE_ROWS);
  if (page !== view.page) update({ page });
  byId("rows").children[place % PAGE_ROWS].focus();
}

function header({ key, title, meaning }) {
  const onclick = () => update({ key, direction: key === view.key ? -view.direction : 1 });
  return element("th", { onclick, title: meaning ?? "" }, element("button", { className: "link" }, title));
}

byId("columns").append(...columns.map(header), ...previews.map(([title]) => element("th", { className: "preview" }, title)));
byId("results").style.setProperty("--previews", previews.length);
byId("kind").append(...Object.keys(KINDS).filter((kind) => rows.some(KINDS[kind])).map((kind) => element("option", {}, kind)));
byId("filters").oninput = () => update();
byId("filters").onreset = () => setTimeout(() => update(DEFAULT_ORDER));
byId("filters").onsubmit = () => false;
byId("worst-first").onclick = () => update(DEFAULT_ORDER);
for (const { children: [previous, , next] } of document.querySelectorAll(".pager")) {
  previous.onclick = () => view.page > 0 && update({ page: view.page - 1 });
  next.onclick = () => view.page < lastPage() && update({ page: view.page + 1 });
}
// The column titles stick below the filters, whose height depends on how they wrap.
new ResizeObserver(() => byId("results").style.setProperty("--filters", `${byId("filters").offsetHeight}px`)).observe(byId("filters"));
