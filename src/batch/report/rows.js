"use strict";
// The rows, what their fields mean, and how they are spelled. Users' text reaches the page only as text nodes.
const byId = (id) => document.getElementById(id);
const [data, [jpegHeaders, packedPictures]] = JSON.parse(byId("data").textContent);

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.filter((child) => child != null));
  return made;
}

const count = (number) => number.toLocaleString("en");
const decimals = (value, digits = 3) => value?.toFixed(digits) ?? "–";
const percent = (share) => `${Math.round(100 * share)}%`;

// Each has a key, a title, its digits and its meaning, in the order in which rows hold them.
const MEASURES = [
  ["score", "Score", 3, "How close the content is to the photo that would have been taken from this pose, from 0 to 1. Real photos get about 0.94."],
  ["uncertainty", "Uncertainty", 2, "The true score lies within this distance of the score four times in five."],
  ["fidelity", "Fidelity", 3, "An estimate of SSIM against that photo. It sees blur, haze and floaters, which the score hardly does."],
  ["overlap", "Overlap", 2, "The share of the image that was found in a reference. The rest is judged mostly by its looks."],
  ["sharpness", "Sharpness", 2, "Fine detail over the reference's: 1 if equal, less with blur, more with noise."],
  ["colorShift", "Colour shift", 1, "The distance from the reference's colours. A plain tint gives 5 or more."],
  ["poseError", "Pose error", 1, "How far the content lies from where the image's camera allows, in its pixels."],
  ["psnr", "PSNR", 2, "Measured against the true photo, in decibels."],
  ["ssim", "SSIM", 3, "Measured against the true photo."],
].map(([key, title, digits, meaning]) => ({ key, title, digits, meaning }));

// The first four are the bits of a row's marks.
const BADGES = {
  best: "The winner among the candidates of its viewpoint, by score times fidelity, less for a pose error.",
  tie: "It cannot be told from the winner of its viewpoint, or is the winner of such a tie.",
  "wrong pose": "It is not the view of its camera. It never wins and is not exported.",
  "near copy": "It is nearly a copy of a reference, and no camera explains that. It never wins and is not exported.",
  "no overlap": "The status no_overlap: it does not show the scene of its references, so its numbers and maps mean little.",
  error: "It could not be scored.",
  warning: "Its score may be wrong. The row says why.",
};

const rows = data.rows.map(([query, place, status, values, viewpoint, rank, marks, message, regions, pictures], order) => {
  const [reference, referencePictures] = data.references[place] ?? [];
  const badges = Object.keys(BADGES).filter((_, bit) => marks & (1 << bit));
  badges.push(...[[], ["no overlap"], ["error"]][status]);
  if (message && !badges.includes("error") && !badges.includes("wrong pose")) badges.push("warning");
  const row = { query, reference, viewpoint, rank, badges, message, regions, pictures, referencePictures, order };
  if (message?.startsWith(`${query}: `)) row.message = message.slice(query.length + 2);
  row.status = ["ok", "no_overlap", "error"][status];
  MEASURES.forEach(({ key }, at) => (row[key] = values[at]));
  return row;
});
const measures = MEASURES.filter(({ key }) => rows.some((row) => row[key] != null));

// Each viewpoint's rows, the winner first.
const candidates = new Map();
for (const row of rows.filter((row) => row.viewpoint != null && row.rank != null).sort((a, b) => a.rank - b.rank)) {
  if (!candidates.has(row.viewpoint)) candidates.set(row.viewpoint, []);
  candidates.get(row.viewpoint).push(row);
}

const badge = (text) => element("span", { className: "badge " + text.replace(" ", "-"), title: BADGES[text] }, text);
const scoreText = (row) => decimals(row.score) + (row.uncertainty == null ? "" : ` ±${decimals(row.uncertainty, 2)}`);
