
// The filters, the order, the page and the open row live in the address, so that Back, a reload and a link restore them.
const FILTERS = ["search", "kind", "from", "to"];
const DEFAULTS = { search: "", kind: "all", from: "", to: "", ...DEFAULT_ORDER, page: 0, row: "", repeat: 0 };
const addressed = () => new URLSearchParams(location.hash.slice(1));
// A pairs file can name one query in several rows.
const rowsNamed = (name) => rows.filter((row) => row.name === name);
// `history.back()` takes effect later, and the address must not be written meanwhile.
let isGoingBack = false;

function address() {
  const row = byId("viewer").open ? viewer.row : null;
  const state = { ...Object.fromEntries(FILTERS.map((id) => [id, byId(id).value])), ...view };
  if (row) Object.assign(state, { row: row.name, repeat: rowsNamed(row.name).indexOf(row) });
  const changed = Object.keys(DEFAULTS).filter((name) => name in state && state[name] !== DEFAULTS[name]);
  return "#" + new URLSearchParams(changed.map((name) => [name, state[name]])).toString().replaceAll("%2F", "/");
}

// The viewer has one entry in the history, however many rows it steps through, and closing it takes that entry back.
function saveAddress() {
  if (isGoingBack) return;
  const isOpen = byId("viewer").open;
  if (isOpen && !addressed().has("row")) {
    history.pushState({ isAboveTable: true }, "", address());
  } else if (!isOpen && history.state?.isAboveTable) {
    isGoingBack = true;
    history.back();
  } else {
    history.replaceState(history.state, "", address());
  }
}

function restore() {
  const state = addressed();
  FILTERS.forEach((id) => (byId(id).value = state.get(id) ?? ""));
  byId("kind").value ||= "all";
  view.key = columns.find(({ key }) => key === state.get("key"))?.key ?? DEFAULT_ORDER.key;
  view.direction = view.key !== DEFAULT_ORDER.key && state.get("direction") === "-1" ? -1 : 1;
  view.page = parseInt(state.get("page")) || 0;
  select();
  const row = rowsNamed(state.get("row"))[parseInt(state.get("repeat")) || 0];
  if (row) showRow(row, view.shown);
  else byId("viewer").close();
  if (!row && state.has("row")) history.replaceState(null, "", address());
}

function leaveViewer() {
  saveAddress();
  if (!byId("viewer").open) focusViewedRow();
}

byId("viewer").onclose = leaveViewer;
addEventListener("hashchange", () => {
  if (!isGoingBack) return restore();
  isGoingBack = false;
  // Going back has restored the old scroll position, and the viewer may have stepped far from there.
  if (document.activeElement.matches("tr")) document.activeElement.scrollIntoView({ block: "nearest" });
  saveAddress();
});
addEventListener("pageshow", restore);
restore();
