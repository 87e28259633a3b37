
// Draws a photo with one layer over it.
function unpack(place) {
  const [photo, size, [merit, quality, fidelity, mask], kept] = packedPictures[place] ?? [null, null, []];
  return { photo, size, merit, quality, fidelity, mask, kept };
}

const bytesOf = (text) => Uint8Array.from(atob(text), (character) => character.charCodeAt(0));
const heat = (level) => data.palette[level].flat();

// Each is drawn from the field of the same name in a row's pictures.
const LAYERS = {
  photo: { title: "Image" },
  merit: { title: "Heat map", grey: true, colour: heat },
  quality: { title: "Quality map", grey: true, colour: heat },
  fidelity: { title: "Fidelity map", grey: true, colour: heat },
  mask: { title: "Loss mask", colour: (level) => [70, 0, 90, 0.8 * (255 - level)] },
};
const hasLayer = (place, name) => Boolean(unpack(place)[name]);

function layerTitle(place, name) {
  const { kept } = unpack(place);
  return LAYERS[name].title + (name === "mask" && kept != null ? `: ${percent(kept)} kept` : "");
}

function paint(canvas, levels, colour) {
  const pixels = new ImageData(canvas.width, canvas.height);
  levels.forEach((level, index) => pixels.data.set(colour(level), 4 * index));
  canvas.getContext("2d").putImageData(pixels, 0, 0);
  return canvas;
}

function outline([x, y, width, height, merit], [columns, lines]) {
  const title = `Region ${x},${y},${width},${height}: merit ${decimals(merit, 2)}`;
  const box = element("span", { className: "region", title }, IS_CHECK ? null : element("b", {}, decimals(merit, 2)));
  // A label that is larger than its box grows towards the middle of the picture.
  box.classList.toggle("right", 2 * x > columns);
  box.classList.toggle("low", 2 * y > lines);
  const [left, top, across, down] = [x / columns, y / lines, width / columns, height / lines].map((share) => `${100 * share}%`);
  Object.assign(box.style, { left, top, width: across, height: down });
  return box;
}

function picture(place, name = "photo", regions = []) {
  const [own, layer] = [unpack(place), LAYERS[name]];
  if (!own.photo || !own[name]) return element("small", {}, "no picture");
  const src = "data:image/jpeg;base64," + btoa(atob(jpegHeaders[own.photo[0]]) + atob(own.photo[1]));
  const image = element("img", { src, alt: layer.title, draggable: false });
  const made = element("div", { className: layer.grey ? "picture grey" : "picture" }, image);
  made.style.setProperty("--shape", own.size[0] / own.size[1]);
  if (layer.colour) {
    const levels = bytesOf(own[name]);
    const side = Math.sqrt(levels.length);
    made.append(paint(element("canvas", { width: side, height: side }), levels, layer.colour));
  }
  made.append(...regions.map((region) => outline(region, own.size)));
  return made;
}
