
// The viewer's panes, which all zoom and pan together.
const MOST_ZOOM = 16;
const lens = { zoom: 1, centre: [0.5, 0.5] };

function applyZoom(zoom, centre = lens.centre) {
  lens.zoom = Math.min(MOST_ZOOM, Math.max(1, zoom));
  const reach = 0.5 / lens.zoom;
  lens.centre = centre.map((at) => Math.min(1 - reach, Math.max(reach, at)));
  const [x, y] = lens.centre.map((at) => 100 * (0.5 - at));
  byId("viewer").style.setProperty("--view", `scale(${lens.zoom}) translate(${x}%, ${y}%)`);
  byId("viewer").style.setProperty("--zoom", lens.zoom);
  byId("viewer").classList.toggle("zoomed", lens.zoom > 1);
  byId("zoom").value = percent(lens.zoom);
}

const pan = (step) => applyZoom(lens.zoom, lens.centre.map((at, axis) => at + step[axis] / lens.zoom));

// A drag pans and a pinch zooms. The style sheet leaves one finger's vertical swipe to the browser, which scrolls.
function followPointers(frame) {
  const pointers = new Map();
  let before = null;
  const grip = () => {
    const [first, second = first] = pointers.values();
    const { left, top, width, height } = frame.getBoundingClientRect();
    const offset = [((first.x + second.x) / 2 - left) / width - 0.5, ((first.y + second.y) / 2 - top) / height - 0.5];
    return { offset, spread: Math.hypot(first.x - second.x, first.y - second.y) || 1 };
  };
  frame.onpointerdown = (event) => {
    if (event.button) return;
    frame.setPointerCapture(event.pointerId);
    pointers.set(event.pointerId, event);
    before = { ...lens };
  };
  frame.onpointermove = (event) => {
    if (!pointers.has(event.pointerId)) return;
    const from = grip();
    pointers.set(event.pointerId, event);
    const to = grip();
    const zoom = Math.min(MOST_ZOOM, Math.max(1, (lens.zoom * to.spread) / from.spread));
    applyZoom(zoom, lens.centre.map((at, axis) => at + from.offset[axis] / lens.zoom - to.offset[axis] / zoom));
  };
  // The first moves of a swipe arrive before the browser takes it as a scroll.
  frame.onpointercancel = () => before && applyZoom(before.zoom, before.centre);
  frame.onlostpointercapture = (event) => pointers.delete(event.pointerId);
}

function pane(shown, ...caption) {
  const frame = element("div", { className: "frame" }, shown);
  followPointers(frame);
  frame.ondblclick = ({ clientX, clientY }) => {
    const { left, top, width, height } = shown.getBoundingClientRect();
    applyZoom(lens.zoom < MOST_ZOOM ? 2 * lens.zoom : 1, [(clientX - left) / width, (clientY - top) / height]);
  };
  return element("figure", {}, frame, element("figcaption", {}, ...caption));
}

byId("zoom-in").onclick = () => applyZoom(2 * lens.zoom);
byId("zoom-out").onclick = () => applyZoom(lens.zoom / 2);
