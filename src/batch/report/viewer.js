
// One row, large, below the other candidates of its viewpoint. All panes zoom and pan together.
const MOST_CANDIDATES = 32;
const MOST_ZOOM = 16;
const viewer = { list: [], place: 0, row: null, zoom: 1, centre: [0.5, 0.5] };

function applyZoom(zoom = viewer.zoom, centre = viewer.centre) {
  viewer.zoom = Math.min(MOST_ZOOM, Math.max(1, zoom));
  const reach = 0.5 / viewer.zoom;
  viewer.centre = centre.map((at) => Math.min(1 - reach, Math.max(reach, at)));
  const [x, y] = viewer.centre.map((at) => 100 * (0.5 - at));
  byId("viewer").style.setProperty("--view", `scale(${viewer.zoom}) translate(${x}%, ${y}%)`);
  byId("viewer").style.setProperty("--zoom", viewer.zoom);
  byId("viewer").classList.toggle("zoomed", viewer.zoom > 1);
  byId("zoom").value = percent(viewer.zoom);
}

const pan = (step) => applyZoom(viewer.zoom, viewer.centre.map((at, axis) => at + step[axis] / viewer.zoom));

function pane(shown, ...caption) {
  const frame = element("div", { className: "frame" }, shown);
  frame.onpointerdown = (start) => {
    let last = start;
    frame.setPointerCapture(start.pointerId);
    frame.onpointermove = (event) => {
      pan([(last.clientX - event.clientX) / frame.clientWidth, (last.clientY - event.clientY) / frame.clientHeight]);
      last = event;
    };
  };
  frame.onlostpointercapture = () => (frame.onpointermove = null);
  frame.ondblclick = ({ clientX, clientY }) => {
    const { left, top, width, height } = shown.getBoundingClientRect();
    applyZoom(viewer.zoom < MOST_ZOOM ? 2 * viewer.zoom : 1, [(clientX - left) / width, (clientY - top) / height]);
  };
  return element("figure", {}, frame, element("figcaption", {}, ...caption));
}

const regionsOf = (row) => (byId("regions").checked ? row.regions : []);

function drawCandidates(opened) {
  const [all, layer] = [candidates.get(opened.viewpoint) ?? [], byId("layer").value];
  const shown = all.filter((row, at) => at < MOST_CANDIDATES || row === opened);
  byId("rivals").hidden = all.length < 2;
  byId("viewpoint").textContent = `${opened.viewpoint}: ${shown.length < all.length ? `${shown.length} of ` : ""}${count(all.length)} in order, the winner first`;
  byId("candidates").replaceChildren(...(all.length < 2 ? [] : shown).map((row) => {
    const onclick = () => {
      drawViewer(row);
      byId("candidates").querySelector(".opened button").focus();
    };
    const figures = `Score ${scoreText(row)}` + (row.fidelity == null ? "" : `, fidelity ${decimals(row.fidelity)}`);
    const notes = element("small", {}, figures, layer === "mask" ? `. ${layerTitle(row.pictures, layer)}` : null);
    const name = element("button", { type: "button", className: "link", onclick }, `${row.rank}. ${row.query}`);
    const made = pane(picture(row.pictures, layer, regionsOf(row)), name, " ", ...row.badges.map(badge), notes);
    made.classList.toggle("opened", row === opened);
    return made;
  }));
}

function drawViewer(row = viewer.row) {
  viewer.row = row;
  const [width, height] = unpack(row.pictures).size ?? [];
  byId("viewer").style.setProperty("--shape", width / height || 1.5);
  const figures = measures.filter(({ key }) => row[key] != null).map(({ key, title, digits }) => `${title} ${decimals(row[key], digits)}`);
  byId("viewed").replaceChildren(row.query, " ", ...row.badges.map(badge));
  byId("figures").replaceChildren(figures.join(" · "), element("small", {}, row.message));
  const layers = ["heat", "fidelity", "mask"].filter((name) => hasLayer(row.pictures, name));
  byId("panes").replaceChildren(
    pane(picture(row.pictures), "Query"),
    pane(picture(row.referencePictures), "Reference: " + (row.reference ?? "none")),
    ...layers.map((name) => pane(picture(row.pictures, name, regionsOf(row)), layerTitle(row.pictures, name))),
  );
  drawCandidates(row);
}

function openRow(list, place) {
  if (!list[place]) return;
  Object.assign(viewer, { list, place });
  drawViewer(list[place]);
  [byId("earlier").ariaDisabled, byId("later").ariaDisabled] = [place === 0, place === list.length - 1];
  if (!byId("viewer").open) {
    applyZoom(1);
    byId("viewer").showModal();
  }
}

const step = (by) => openRow(viewer.list, viewer.place + by);
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const ZOOM_KEYS = { "+": 2, "=": 2, "-": 0.5, 0: 0 };

// On the document, since stepping can replace the element that has the focus.
document.addEventListener("keydown", (event) => {
  if (!byId("viewer").open || event.target === byId("layer") || event.ctrlKey || event.altKey || event.metaKey) return;
  const arrow = ARROWS[event.key];
  if (arrow && event.shiftKey) pan(arrow.map((by) => by / 4));
  else if (arrow) step(arrow[0] + arrow[1]);
  else if (event.key in ZOOM_KEYS) applyZoom(viewer.zoom * ZOOM_KEYS[event.key]);
  else return;
  event.preventDefault();
});
byId("earlier").onclick = () => step(-1);
byId("later").onclick = () => step(1);
byId("zoom-in").onclick = () => applyZoom(2 * viewer.zoom);
byId("zoom-out").onclick = () => applyZoom(viewer.zoom / 2);
byId("layer").onchange = byId("regions").onchange = () => drawViewer();
byId("layer").append(...Object.entries(LAYERS)
  .filter(([name]) => rows.some((row) => hasLayer(row.pictures, name)))
  .map(([value, { title }]) => element("option", { value }, title)));
