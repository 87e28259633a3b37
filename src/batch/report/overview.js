
// What stands above the table: counts, methods, the histogram, and the explanations.
const BINS = 40;
const definition = (term, text) => element("div", {}, element("dt", {}, term), element("dd", {}, text));
const having = (kind) => rows.filter((row) => row.status === kind || row.badges.includes(kind)).length;

function drawSummary(sound) {
  const mean = (key) => decimals(sound.length ? sound.reduce((sum, row) => sum + row[key], 0) / sound.length : null);
  const middle = (sound.length - 1) / 2;
  const median = sound.length ? (sound[Math.floor(middle)].score + sound[Math.ceil(middle)].score) / 2 : null;
  const counts = [["No overlap", "no_overlap"], ["Errors", "error"], ["Wrong poses", "wrong pose"], ["Near copies", "near copy"], ["Warnings", "warning"]];
  const figures = [
    ["Images", count(rows.length)], ["Mean", mean("score")], ["Median", decimals(median)], ["Lowest", decimals(sound[0]?.score)],
    ...(sound[0]?.fidelity == null ? [] : [["Mean fidelity", mean("fidelity")]]),
    ...counts.filter(([, kind]) => having(kind)).map(([title, kind]) => [title, count(having(kind))]),
  ];
  byId("summary").append(...figures.map((figure) => definition(...figure)));
  byId("counted").textContent = `The scores here are those of ${count(sound.length)} of ${count(rows.length)} images. ` +
    "Errors and images without overlap are left out; wrong poses and near copies count.";
  byId("settings").append([["priqa", data.version], ...Object.entries(data.settings).reverse()].map((setting) => setting.join(" ")).join(" · "));
}

function drawMethods() {
  const signed = (value) => (value < 0 ? "−" : "+") + decimals(Math.abs(value));
  const against = ({ difference, interval, wins, views }) => {
    if (interval == null) return null;
    const verdict = interval[0] > 0 ? "Better than" : interval[1] < 0 ? "Worse than" : "Not clearly different from";
    return `${verdict} the first: ${signed(difference)} (95% interval ${interval.map(signed).join(" to ")}), ahead in ${wins} of ${views} views`;
  };
  const figures = (method) => measures.filter(({ key }) => method[key] != null).map(({ key, title, digits }) => `${title} ${decimals(method[key], digits)}`);
  byId("comparison").hidden = !data.methods.length;
  byId("methods").append(...data.methods.map((method) => element("li", {},
    element("b", {}, method.method), element("div", {}, figures(method).join(" · ")), element("div", {}, against(method)))));
}

// Bins are whole thousandths wide, so that a bar holds exactly the rows that its filter shows.
function drawHistogram(sound) {
  const thousandths = sound.map((row) => Math.round(1000 * decimals(row.score)));
  const width = 5 * Math.max(1, Math.ceil((1000 - (thousandths[0] ?? 0)) / (5 * BINS)));
  const edge = (bin) => 1000 - (BINS - bin) * width;
  const bins = Array(BINS).fill(0);
  thousandths.forEach((score) => bins[Math.min(BINS - 1, Math.floor((score - edge(0)) / width))]++);
  byId("histogram").append(...bins.map((size, bin) => {
    const [from, to] = [edge(bin) / 1000, bin === BINS - 1 ? 1 : (edge(bin + 1) - 1) / 1000];
    const bar = element("span");
    bar.style.height = size ? `max(2px, ${(100 * size) / Math.max(...bins)}%)` : "0";
    bar.style.background = `rgb(${data.palette[Math.round(255 * from)][0]})`;
    const onclick = () => {
      [byId("from").value, byId("to").value, byId("kind").value] = [from, to, "ok"];
      update();
    };
    return element("button", { title: `${from} to ${to}: ${count(size)}`, tabIndex: -1, onclick }, bar);
  }));
  byId("axis").append(...[0, 1, 2, 3, 4].map((part) => element("span", {}, (edge((part * BINS) / 4) / 1000).toFixed(2))));
}

const sound = rows.filter((row) => row.status === "ok").sort((a, b) => a.score - b.score);
drawSummary(sound);
drawMethods();
drawHistogram(sound);
byId("measures").append(...measures.map(({ title, meaning }) => definition(title, meaning)));
byId("badges").append(...Object.entries(BADGES).map(([name, meaning]) => definition(badge(name), meaning)));
// The scale runs from 0.4 to 1.
document.querySelectorAll(".scale").forEach((canvas) => paint(canvas, [...data.palette.keys()].slice(-canvas.width), heat));
