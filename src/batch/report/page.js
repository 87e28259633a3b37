"use strict";
// Users' text reaches the page only as text nodes.
const PAGE_ROWS = 50;
const BINS = 40;
const byId = (id) => document.getElementById(id);
const [data, [headers, pictures]] = JSON.parse(byId("data").textContent);
const rows = data.rows.map(([query, place, status, measures, viewpoint, rank, mark, message, own], order) => {
  const [reference, referencePicture] = data.references[place] ?? [];
  const [queryPicture, map] = own ?? [];
  const [score, overlap, sharpness, colorShift, fidelity] = measures;
  return {
    query, reference, score, fidelity, overlap, sharpness, colorShift, viewpoint, rank, message, order,
    queryPicture, referencePicture, map,
    status: ["ok", "no_overlap", "error"][status],
    mark: [null, "best", "near copy"][mark],
    warning: message && score != null ? "warning" : null,
  };
});
const view = { key: "order", direction: 1, page: 0, shown: rows, opened: 0 };

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.filter((child) => child != null));
  return made;
}

const decimals = (value) => value?.toFixed(3) ?? "–";
const count = (number) => number.toLocaleString("en");

function paint(canvas, levels) {
  const pixels = new ImageData(canvas.width, canvas.height);
  levels.forEach((level, index) => pixels.data.set(data.palette[level].flat(), 4 * index));
  canvas.getContext("2d").putImageData(pixels, 0, 0);
  return canvas;
}

function photo(place, alt) {
  if (!pictures[place]) return element("small", {}, "no picture");
  const [header, body] = pictures[place];
  const src = "data:image/jpeg;base64," + btoa(atob(headers[header]) + atob(body));
  return element("div", { className: "picture" }, element("img", { src, alt }));
}

function heatMap(row) {
  if (!pictures[row.map] || !pictures[row.queryPicture]) return photo(null);
  const levels = Uint8Array.from(atob(pictures[row.map][1]), (character) => character.charCodeAt(0));
  const side = Math.sqrt(levels.length);
  const cells = paint(element("canvas", { width: side, height: side }), levels);
  const picture = photo(row.queryPicture, "heat map");
  const image = picture.firstChild;
  image.onload = () => {
    const [width, height] = [image.naturalWidth, image.naturalHeight];
    const canvas = element("canvas", { width, height });
    canvas.getContext("2d").drawImage(cells, 0, 0, width, height);
    picture.append(canvas);
  };
  picture.classList.add("heat");
  return picture;
}

const sideBySide = (row) => [photo(row.queryPicture, "query"), photo(row.referencePicture, "reference"), heatMap(row)];
const badge = (text) => text && element("span", { className: "badge " + text }, text);

const columns = [
  ["Score", "score", (row) => [decimals(row.score)]],
  ["Fidelity", "fidelity", (row) => [decimals(row.fidelity)]],
  ["Overlap", "overlap", (row) => [decimals(row.overlap)]],
  ["Sharpness", "sharpness", (row) => [row.sharpness?.toFixed(2)]],
  ["Color shift", "colorShift", (row) => [row.colorShift?.toFixed(2)]],
  ["Status", "order", (row) => [badge(row.status), badge(row.mark), badge(row.warning)]],
  ["Name", "query", (row) => [row.query, element("small", {}, row.message ?? "against " + row.reference)]],
  ["Viewpoint", "viewpoint", (row) => [row.viewpoint]],
  ["Rank", "rank", (row) => [row.rank]],
].filter(([, key]) => rows.some((row) => row[key] != null));

function open(place) {
  const row = view.shown[place];
  if (!row) return;
  view.opened = place;
  const captions = ["Query", "Reference: " + (row.reference ?? "none"), "Heat map"];
  const panes = sideBySide(row).map((picture, at) => element("figure", {}, picture, element("figcaption", {}, captions[at])));
  byId("viewed").replaceChildren(row.score == null ? row.message : `${row.query}: ${decimals(row.score)}`, " ", badge(row.status));
  byId("panes").replaceChildren(...panes);
  byId("viewer").showModal();
}

function drawRows() {
  const first = view.page * PAGE_ROWS;
  const page = view.shown.slice(first, first + PAGE_ROWS);
  byId("rows").replaceChildren(...page.map((row, at) => {
    const cells = columns.map(([, key, cell]) => element("td", { className: key === "query" ? "name" : "" }, ...cell(row)));
    const onclick = () => open(first + at);
    const onkeydown = (event) => {
      if (event.key !== "Enter") return;
      event.preventDefault();
      onclick();
    };
    const pictureCells = sideBySide(row).map((picture) => element("td", {}, picture));
    return element("tr", { tabIndex: 0, onclick, onkeydown }, ...cells, ...pictureCells);
  }));
  byId("count").value = page.length ? `${count(first + 1)}–${count(first + page.length)} of ${count(view.shown.length)}` : "No rows match";
  byId("previous").disabled = first === 0;
  byId("next").disabled = first + PAGE_ROWS >= view.shown.length;
}

function select() {
  const [text, kind] = [byId("search").value.toLowerCase(), byId("kind").value];
  const [from, to] = [byId("from").valueAsNumber, byId("to").valueAsNumber];
  const named = (row) => [row.query, row.reference, row.viewpoint].some((name) => name?.toLowerCase().includes(text));
  const inRange = (score) => (score == null ? isNaN(from) && isNaN(to) : !(score < from || score > to));
  const collator = new Intl.Collator(undefined, { numeric: true });
  const compare = (a, b) => {
    if (a == null || b == null) return (a == null) - (b == null);
    return view.direction * (typeof a === "string" ? collator.compare(a, b) : a - b);
  };
  view.shown = rows.filter((row) => (!text || named(row)) && ["all", row.status, row.mark, row.warning].includes(kind) && inRange(row.score));
  view.shown.sort((a, b) => compare(a[view.key], b[view.key]));
  view.page = 0;
  columns.forEach(([, key], at) => {
    byId("columns").children[at].ariaSort = key !== view.key ? "none" : view.direction > 0 ? "ascending" : "descending";
  });
  drawRows();
}

function drawSummary(scores) {
  const having = (kind) => count(rows.filter((row) => row.status === kind || row.mark === kind).length);
  const of = (pick) => decimals(scores.length ? pick() : null);
  const middle = (scores.length - 1) / 2;
  const figures = [
    ["Images", count(rows.length)], ["Ok", having("ok")], ["No overlap", having("no_overlap")], ["Errors", having("error")],
    ["Mean", of(() => scores.reduce((sum, score) => sum + score) / scores.length)],
    ["Median", of(() => (scores[Math.floor(middle)] + scores[Math.ceil(middle)]) / 2)],
    ["Lowest", of(() => scores[0])], ["Near copies", having("near copy")],
  ];
  byId("summary").append(...figures.map(([name, value]) => element("div", {}, element("dt", {}, name), element("dd", {}, value))));
  byId("settings").append([["priqa", data.version], ...Object.entries(data.settings).reverse()].map((setting) => setting.join(" ")).join(" · "));
}

function drawHistogram(scores) {
  const low = Math.min(0.9, Math.floor(10 * (scores[0] ?? 0)) / 10);
  const edge = (bin) => +(low + ((1 - low) * bin) / BINS).toFixed(4);
  const bins = Array(BINS).fill(0);
  scores.forEach((score) => bins[bins.findLastIndex((_, bin) => bin === 0 || score >= edge(bin))]++);
  byId("histogram").append(...bins.map((size, bin) => {
    const bar = element("span");
    bar.style.height = size ? `max(2px, ${(100 * size) / Math.max(...bins)}%)` : "0";
    bar.style.background = `rgb(${data.palette[Math.round(255 * edge(bin + 0.5))][0]})`;
    const onclick = () => {
      [byId("from").value, byId("to").value, byId("kind").value] = [edge(bin), edge(bin + 1), "ok"];
      select();
    };
    return element("button", { title: `${edge(bin)} to ${edge(bin + 1)}: ${count(size)}`, tabIndex: -1, onclick }, bar);
  }));
  byId("axis").append(...[0, 1, 2, 3, 4, 5].map((step) => element("span", {}, edge((step * BINS) / 5).toFixed(2))));
}

function sortBy(key) {
  Object.assign(view, { key, direction: key === view.key ? -view.direction : 1 });
  select();
}

function turnPage(step) {
  view.page += step;
  drawRows();
  byId("histogram").scrollIntoView({ block: "nearest" });
}

byId("columns").append(
  ...columns.map(([title, key]) => element("th", { onclick: () => sortBy(key) }, element("button", {}, title))),
  ...["Query", "Reference", "Heat map"].map((title) => element("th", {}, title)),
);
Object.assign(byId("filters"), { oninput: select, onreset: () => setTimeout(select), onsubmit: () => false });
byId("previous").onclick = () => turnPage(-1);
byId("next").onclick = () => turnPage(1);
byId("viewer").onkeydown = (event) => {
  const step = { ArrowLeft: -1, ArrowUp: -1, ArrowRight: 1, ArrowDown: 1 }[event.key];
  if (step) open(view.opened + step);
};
paint(byId("scale"), [...data.palette.keys()]);
const scores = rows.filter((row) => row.status === "ok").map((row) => row.score);
drawSummary(scores);
drawHistogram(scores);
select();
