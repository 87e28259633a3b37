// The places of each inspected splat: each in its best view, and all in a map from above.
const CAUSES = {
  floater: ["#d6336c", "Gaussians in empty space. --clean removes those that the photos contradict."],
  blurred: ["#e8790c", "Enough photos show it, but the splat lacks their detail. Train longer, or with more Gaussians."],
  unseen: ["#7048e8", "Too few photos show it. Take more."],
};

function shape(tag, attributes, ...children) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  Object.entries(attributes).forEach(([name, value]) => made.setAttribute(name, value));
  made.append(...children);
  return made;
}

const openPlace = (place) => openRow(rows.find((row) => row.query === place.view), rows);

function planOf({ points, photos, next, places }) {
  const dots = shape("path", { d: points.map(([x, y]) => `M${x} ${y}h0`).join(""), stroke: "#8888", "stroke-width": 0.7, "stroke-linecap": "round" });
  const cameras = (all, fill) => all.map(([x, y, degrees]) => shape("path", { d: "M0 0l2.6 -1v2z", fill, transform: `translate(${x} ${y})rotate(${degrees})` }));
  const marks = places.map((place, at) => {
    const [x, y, radius] = place.plan;
    const mark = shape("g", { cursor: "pointer" }, shape("title", {}, `${at + 1}: ${place.cause}`),
      shape("circle", { cx: x, cy: y, r: Math.max(radius, 1.6), fill: CAUSES[place.cause][0], "fill-opacity": 0.6 }),
      shape("text", { x, y: y + 0.9, "font-size": 2.5, "text-anchor": "middle", fill: "currentColor" }, at + 1));
    return Object.assign(mark, { onclick: () => openPlace(place) });
  });
  const map = shape("svg", { viewBox: "-4 -4 108 108", role: "img", "aria-label": "The scene from above" },
    dots, ...cameras(photos, "#1c7ed6"), ...cameras(next, "#2f9e44"), ...marks.reverse());
  return element("figure", {}, map, element("small", {}, "From above. The photos' cameras are blue, and those where a new photo would help most green."));
}

function placeItem(place, at) {
  const row = rows.find((own) => own.query === place.view);
  const shown = picture(row.pictures, "photo", place.box ? [[...place.box, place.merit]] : []);
  const [colour, meaning] = CAUSES[place.cause];
  const title = element("b", { title: meaning }, `${at + 1}. ${place.cause}`);
  title.style.color = colour;
  return element("li", {}, element("button", { className: "link", onclick: () => openPlace(place) }, shown, title),
    element("small", {}, `At ${place.position.map((along) => along.toPrecision(3)).join(", ")}; ${count(place.gaussians)} Gaussians`),
    element("small", {}, (place.box ? "" : "No drawn view shows it. ") + `Photo: ${shortened(place.photo)}`));
}

for (const splat of data.findings?.splats ?? []) {
  byId("places").hidden = false;
  const title = splat.places.length ? `Places in ${splat.splat}, the worst first` : `${splat.splat} has no bad place`;
  const causes = Object.entries(CAUSES).filter(([cause]) => splat.places.some((place) => place.cause === cause));
  byId("places").append(element("h2", {}, title), ...causes.map(([cause, [, meaning]]) => element("small", {}, `${cause}: ${meaning}`)),
    element("div", { className: "splat" }, planOf(splat), element("ol", {}, ...splat.places.map(placeItem))));
}
