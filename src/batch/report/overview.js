
// What stands above the table: the folders, the counts, the histogram, and the explanations.
const BINS = 40;
const definition = (term, text) => element("div", {}, element("dt", {}, term), element("dd", {}, text));

function drawHeader() {
  const below = folders.map(([title, folder]) => [title, folder.slice(root.length)]).filter(([, folder]) => folder);
  byId("folders").append(...[...(root ? [["In", root]] : []), ...below].map((folder) => definition(...folder)));
  const shown = (value) => [value ?? []].flat().map((part) => (typeof part === "object" ? Object.values(part).join(",") : part)).join(" ");
  const given = Object.entries(data.settings).map(([name, value]) => [name.replaceAll("_", " "), value === false ? "" : shown(value)]);
  const settings = [["priqa", data.version], ...given.filter(([, text]) => text)];
  byId("settings").append(...settings.map(([name, value]) => definition(name, without([root], value))));
}

function drawSummary(judged) {
  const mean = (key) => {
    const values = judged.map((row) => row[key]).filter((value) => value != null);
    return values.length ? values.reduce((sum, value) => sum + value) / values.length : null;
  };
  const middle = (judged.length - 1) / 2;
  const median = judged.length ? (judged[Math.floor(middle)].merit + judged[Math.ceil(middle)].merit) / 2 : null;
  // An average over several methods describes none of them.
  const averages = data.methods.length ? [] : [["Mean merit", mean("merit")], ["Median merit", median], ["Lowest merit", judged[0]?.merit],
    ["Mean score", mean("score")], ["Mean fidelity", mean("fidelity")]];
  const kinds = [["No overlap", "no overlap"], ["Errors", "error"], ["Wrong poses", "wrong pose"], ["Near copies", "near copy"],
    ["Thumbnails", "thumbnail"], ["Warnings", "warning"]];
  const counts = kinds.map(([title, kind]) => [title, rows.filter(KINDS[kind]).length]);
  counts.push(["Viewpoints without a winner", [...candidates.keys()].filter(lacksWinner).length]);
  byId("summary").append(
    definition("Images", count(rows.length)),
    ...averages.filter(([, value]) => value != null).map(([title, value]) => definition(title, decimals(value))),
    ...counts.filter(([, number]) => number).map(([title, number]) => definition(title, count(number))),
  );
  byId("distribution").hidden = !judged.length;
  byId("counted").textContent = judged.length === rows.length ? "The merits of all images." :
    `The merits of the images that can be judged: ${count(judged.length)} of ${count(rows.length)}.`;
}

// Bins are whole thousandths wide, so that a bar holds exactly the rows that its filter shows.
function drawHistogram(judged) {
  const thousandths = judged.map((row) => Math.max(0, Math.round(1000 * decimals(row.merit))));
  const width = 5 * Math.max(1, Math.ceil((1000 - (thousandths[0] ?? 0)) / (5 * BINS)));
  const edge = (bin) => 1000 - (BINS - bin) * width;
  const bins = Array(BINS).fill(0);
  thousandths.forEach((merit) => bins[Math.min(BINS - 1, Math.floor((merit - edge(0)) / width))]++);
  byId("histogram").append(...bins.map((size, bin) => {
    const [from, to] = [edge(bin) / 1000, bin === BINS - 1 ? 1 : (edge(bin + 1) - 1) / 1000];
    const bar = element("span");
    bar.style.height = size ? `max(2px, ${(100 * size) / Math.max(...bins)}%)` : "0";
    bar.style.background = `rgb(${data.palette[Math.round(255 * from)][0]})`;
    const onclick = () => {
      [byId("from").value, byId("to").value, byId("kind").value] = [from, to, "judged"];
      update();
    };
    return element("button", { title: `${from} to ${to}: ${count(size)}`, tabIndex: -1, disabled: !size, onclick }, bar);
  }));
  byId("axis").append(...[0, 1, 2, 3, 4].map((part) => element("span", {}, (edge((part * BINS) / 4) / 1000).toFixed(2))));
}

// A scale runs from the highest merit that has the hottest colour to the lowest that has none.
function drawScales() {
  const hottest = data.palette.findLastIndex((_, level) => String(heat(level)) === String(heat(0)));
  const clear = data.palette.findLastIndex(([, opacity]) => opacity > 0) + 1;
  const levels = [...data.palette.keys()].slice(hottest, clear + 1);
  for (const scale of document.querySelectorAll(".scale")) {
    const canvas = paint(element("canvas", { width: levels.length, height: 1 }), levels, heat);
    scale.append(`Wrong ${decimals(hottest / 255, 2)} `, canvas, ` ${decimals(levels.at(-1) / 255, 2)} Sound`);
  }
}

drawHeader();
if (!IS_CHECK) {
  const judged = rows.filter(KINDS.judged).sort((a, b) => a.merit - b.merit);
  drawSummary(judged);
  drawHistogram(judged);
}
drawScales();
byId("measures").append(...measures.map(({ title, meaning }) => definition(title, meaning)));
for (const [name, meaning] of Object.entries(BADGES)) byId(name in DEFECTS ? "defects" : "badges").append(definition(badge(name), meaning));
