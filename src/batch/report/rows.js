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
  ["merit", "Merit", 3, "The lower of the score and the fidelity. It decides ranks, gates and exports; pixel by pixel, it gives the heat map and the masks."],
  ["score", "Score", 3, "How close the content is to the photo that would have been taken from this pose, from 0 to 1. Real photos get about 0.94."],
  ["uncertainty", "Uncertainty", 2, "The ± after a score. The true score and fidelity each lie within this distance of theirs about four times in five."],
  ["fidelity", "Fidelity", 3, "An estimate of SSIM against that photo. It sees blur, haze and floaters, which the score hardly does."],
  ["overlap", "Overlap", 2, "The share of the image that was found in a reference. The rest is judged mostly by its looks."],
  ["sharpness", "Sharpness", 2, "Fine detail over the reference's: 1 if equal, less with blur, more with noise."],
  ["colorShift", "Colour shift", 1, "The distance from the reference's colours. A plain tint gives 5 or more."],
  ["poseError", "Pose error", 1, "How far the content lies from where the image's camera allows, in its pixels."],
  ["psnr", "PSNR", 2, "Measured against the true photo, in decibels."],
  ["ssim", "SSIM", 3, "Measured against the true photo."],
].map(([key, title, digits, meaning]) => ({ key, title, digits, meaning }));

// Why a row cannot be judged, and what to do, in the order in which rows number them.
const DEFECTS = {
  error: "It could not be scored. Repair or remove the file that the row names.",
  "no overlap": "Too little of it was found in any reference: it is a ruined render, another scene, or a part of the scene that no reference shows. " +
    "If it looks sound, add a photo from near its pose to the references; if not, render it again or drop it.",
  "wrong pose": "It is not the view of its camera. Check that its name leads to the right camera, or render it again from that pose.",
  "near copy": "It is nearly a copy of a reference, and no camera explains that. If that is meant, give --cameras or --allow-copies.",
  thumbnail: "It is far too small to judge. Give it at about the size of the references.",
};
// The bits of a row's marks, from the lowest.
const MARKS = ["best", "tie", "wrong pose", "near copy", "thumbnail"];
const IS_CHECK = Boolean(data.findings?.is_check);
const BADGES = IS_CHECK ? {
  kept: "Train on it.",
  dropped: "Leave it out: it has a fault, or fewer frames were asked for.",
  blurred: "It is softer than the other photos of the same things.",
  exposure: "It is lighter, darker or of another colour than they are. It is kept unless it is far off or clipped.",
  intruder: "It shows something that they do not, such as a passer-by. An export masks that part.",
  duplicate: "It adds nothing to a kept photo.",
  isolated: "It shares too little with any other photo to be judged.",
  error: "It could not be read.",
  "wrong pose": "It does not fit its camera.",
} : {
  best: "The winner among the candidates of its viewpoint: the highest merit, less for a pose error.",
  tie: "It cannot be told from the winner of its viewpoint, or is the winner of such a tie.",
  warning: "Its numbers may be wrong. The row says why.",
  ...DEFECTS,
};

const photosOf = (packed) => packed.map(([path, pictures]) => ({ path, pictures }));
const [references, truths] = [photosOf(data.references), photosOf(data.truths)];

const rows = data.rows.map(([query, reference, truth, defectNumber, values, viewpoint, rank, marks, said, regions, pictures, checked], order) => {
  const defect = Object.keys(DEFECTS)[defectNumber];
  const marked = MARKS.filter((_, bit) => marks & (1 << bit));
  const [faults, isKept] = checked ?? [[]];
  const ofCheck = checked ? [...faults.map((fault) => fault.replace("_", " ")), isKept ? "kept" : "dropped"] : [said && !defect && "warning"];
  const badges = [...new Set([defect, ...marked, ...ofCheck])].filter(Boolean);
  const message = said?.startsWith(`${query}: `) ? said.slice(query.length + 2) : said;
  const row = { query, reference: references[reference], truth: truths[truth], defect, viewpoint, rank, badges, message, regions, pictures, order };
  MEASURES.forEach(({ key }, at) => (row[key] = values[at]));
  return row;
});
const measures = MEASURES.filter(({ key }) => rows.some((row) => row[key] != null));

// Each viewpoint's rows by rank, and then those that have none.
const candidates = new Map();
for (const row of rows.filter((row) => row.viewpoint != null).sort((a, b) => (a.rank ?? rows.length) - (b.rank ?? rows.length))) {
  if (!candidates.has(row.viewpoint)) candidates.set(row.viewpoint, []);
  candidates.get(row.viewpoint).push(row);
}
const lacksWinner = (viewpoint) => candidates.has(viewpoint) && !candidates.get(viewpoint)[0].badges.includes("best");

// The kinds of row that can be counted and filtered for.
const KINDS = {
  ...(IS_CHECK ? {} : { judged: (row) => !row.defect, "not judged": (row) => Boolean(row.defect), "no winner": (row) => lacksWinner(row.viewpoint) }),
  ...Object.fromEntries(Object.keys(BADGES).map((name) => [name, (row) => row.badges.includes(name)])),
};

const badge = (text) => element("span", { className: "badge " + text.replace(" ", "-"), title: BADGES[text] }, text);
const scoreText = (row) => decimals(row.score) + (row.uncertainty == null ? "" : ` ±${decimals(row.uncertainty, 2)}`);
const measureText = (row, { key, digits }) => (key === "score" ? scoreText(row) : decimals(row[key], digits));
const shownMeasures = measures.filter(({ key }) => key !== "uncertainty");

// The measures that a row or a method has, each of which stays on one line.
function figuresOf(item, among = shownMeasures) {
  const figure = (measure) => element("span", {}, element("i", {}, measure.title), " ", measureText(item, measure), " ");
  return element("div", { className: "figures" }, ...among.filter(({ key }) => item[key] != null).map(figure));
}
