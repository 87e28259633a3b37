
// Draws a photo with one layer over it.
function unpack(place) {
  const [photo, size, [quality, fidelity, mask], kept] = packedPictures[place] ?? [null, null, []];
  return { photo, size, quality, fidelity, mask, kept };
}

const bytesOf = (text) => Uint8Array.from(atob(text), (character) => character.charCodeAt(0));
const heat = (level) => data.palette[Math.round(level)].flat();

function combined({ quality, fidelity }) {
  const [first, second] = [bytesOf(quality), bytesOf(fidelity || quality)];
  return first.map((level, at) => Math.round(Math.sqrt(level * (second[at] ?? level))));
}

// `needs` is the field of a row's pictures that a layer is drawn from.
const LAYERS = {
  image: { title: "Image", needs: "photo" },
  heat: { title: "Heat map", needs: "quality", grey: true, levels: combined, colour: heat },
  quality: { title: "Quality map", needs: "quality", grey: true, levels: (own) => bytesOf(own.quality), colour: heat },
  fidelity: { title: "Fidelity map", needs: "fidelity", grey: true, levels: (own) => bytesOf(own.fidelity), colour: heat },
  mask: { title: "Loss mask", needs: "mask", levels: (own) => bytesOf(own.mask), colour: (level) => [70, 0, 90, 0.8 * (255 - level)] },
};
const hasLayer = (place, name) => Boolean(unpack(place)[LAYERS[name].needs]);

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

function outline([x, y, width, height, score], [columns, lines]) {
  const box = element("span", { className: "region", title: `Region ${x},${y},${width},${height}: score ${score}` });
  const [left, top, across, down] = [x / columns, y / lines, width / columns, height / lines].map((share) => `${100 * share}%`);
  Object.assign(box.style, { left, top, width: across, height: down });
  return box;
}

function picture(place, name = "image", regions = []) {
  const [own, layer] = [unpack(place), LAYERS[name]];
  if (!own.photo || !own[layer.needs]) return element("small", {}, "no picture");
  const src = "data:image/jpeg;base64," + btoa(atob(jpegHeaders[own.photo[0]]) + atob(own.photo[1]));
  const image = element("img", { src, alt: layer.title, draggable: false });
  const made = element("div", { className: layer.grey ? "picture grey" : "picture" }, image);
  made.style.setProperty("--shape", own.size[0] / own.size[1]);
  if (layer.levels) {
    const levels = layer.levels(own);
    const side = Math.sqrt(levels.length);
    made.append(paint(element("canvas", { width: side, height: side }), levels, layer.colour));
  }
  made.append(...regions.map((region) => outline(region, own.size)));
  return made;
}
