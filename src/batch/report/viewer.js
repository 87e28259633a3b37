
// One row, large, above the candidates of its viewpoint.
const MOST_CANDIDATES = 32;
// `place` is where in `list` the arrows step from. A rival that the table's filters hide is not in the list.
const viewer = { list: [], place: 0, row: null };

const regionsOf = (row) => (byId("regions").checked ? row.regions : []);
const photoPane = (title, photo) => pane(picture(photo.pictures), element("span", { title: photo.path }, `${title}: ${photo.name}`));

function rivalsTitle(viewpoint, shown, all) {
  const number = (shown < all ? `${shown} of ` : "") + `${count(all)} ${data.methods.length ? "methods" : "candidates"}`;
  const outcome = lacksWinner(viewpoint) ? ` has no winner: none of its ${number} can be judged` : `: ${number}, the winner first`;
  return viewpointName(viewpoint) + outcome;
}

function candidatePane(row) {
  const layer = byId("layer").value;
  const name = element("button", { type: "button", className: "link", title: row.query, onclick: () => openRow(row) },
    row.defect ? row.name : `${row.rank}.\u00a0${row.name}`);
  const figures = figuresOf(row, measures.filter(({ key }) => ["merit", "score", "fidelity", "psnr"].includes(key)));
  const kept = layer === "mask" ? element("small", {}, layerTitle(row.pictures, layer)) : null;
  const made = pane(picture(row.pictures, layer, regionsOf(row)), name, " ", ...row.badges.map(badge), figures, kept);
  made.classList.toggle("opened", row === viewer.row);
  made.classList.toggle("unjudged", Boolean(row.defect));
  return made;
}

function drawCandidates({ viewpoint, truth }) {
  const all = candidates.get(viewpoint) ?? [];
  byId("rivals").hidden = byId("to-rivals").hidden = all.length < 2;
  if (all.length < 2) return byId("candidates").replaceChildren();
  const shown = all.filter((row, at) => at < MOST_CANDIDATES || row === viewer.row);
  byId("viewpoint").textContent = rivalsTitle(viewpoint, shown.length, all.length);
  byId("candidates").replaceChildren(...shown.map(candidatePane), ...(truth ? [photoPane("True photo", truth)] : []));
}

function drawViewer() {
  const { row } = viewer;
  const [width, height] = unpack(row.pictures).size ?? [];
  byId("viewer").style.setProperty("--shape", width / height || 1.5);
  byId("viewed").replaceChildren(row.name, " ", ...row.badges.map(badge));
  byId("viewed").title = row.query;
  byId("figures").replaceChildren(figuresOf(row));
  byId("figures").classList.toggle("unjudged", Boolean(row.defect));
  byId("reason").textContent = reasonOf(row);
  byId("standing").textContent = standingOf(row);
  const layer = (name) => hasLayer(row.pictures, name) && pane(picture(row.pictures, name, regionsOf(row)), layerTitle(row.pictures, name));
  const panes = [
    row.pictures != null && pane(picture(row.pictures, "photo", IS_CHECK ? regionsOf(row) : []), "Query"),
    row.truth && photoPane("True photo", row.truth),
    row.reference && photoPane("Reference", row.reference),
    ...["merit", "fidelity", "mask"].map(layer),
  ];
  byId("panes").replaceChildren(...panes.filter(Boolean));
  drawCandidates(row);
}

function showRow(row, list) {
  const place = list.indexOf(row);
  Object.assign(viewer, { row, list, place: place < 0 ? Math.min(viewer.place, list.length - 1) : place });
  drawViewer();
  [byId("earlier").ariaDisabled, byId("later").ariaDisabled] = [viewer.place <= 0, viewer.place >= list.length - 1];
  if (!byId("viewer").open) {
    applyZoom(1);
    byId("viewer").showModal();
  }
  // Drawing has replaced the rival's button that had the focus.
  if (!byId("viewer").contains(document.activeElement)) byId("close").focus();
  byId("viewer").scrollTop = 0;
}

function openRow(row, list = viewer.list) {
  if (!row) return;
  showRow(row, list);
  saveAddress();
}

const step = (by) => openRow(viewer.list[viewer.place + by]);
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const ZOOM_KEYS = { "+": 2, "=": 2, "-": 0.5, 0: 0 };

// The up and down arrows are left to scroll.
document.addEventListener("keydown", (event) => {
  if (!byId("viewer").open || event.target === byId("layer") || event.ctrlKey || event.altKey || event.metaKey) return;
  const arrow = ARROWS[event.key];
  if (arrow && event.shiftKey) pan(arrow.map((by) => by / 4));
  else if (arrow?.[0]) step(arrow[0]);
  else if (event.key in ZOOM_KEYS) applyZoom(lens.zoom * ZOOM_KEYS[event.key]);
  else return;
  event.preventDefault();
});
byId("earlier").onclick = () => step(-1);
byId("later").onclick = () => step(1);
byId("to-rivals").onclick = () => byId("viewer").scrollTo(0, byId("rivals").offsetTop - byId("bar").offsetHeight);
byId("layer").onchange = byId("regions").onchange = drawViewer;
byId("layer").append(...Object.entries(LAYERS)
  .filter(([name]) => rows.some((row) => hasLayer(row.pictures, name)))
  .map(([value, { title }]) => element("option", { value }, title)));
