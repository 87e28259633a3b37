
// The methods of a comparison, the best first.
const signed = (value) => (value < 0 ? "−" : "+") + decimals(Math.abs(value));
const withInterval = (value, interval) => `${signed(value)} (95% interval ${interval.map(signed).join(" to ")})`;
const methodName = ({ method }) => shortened(method);

function methodItem(method, next) {
  const [baseline] = data.methods;
  const { lead, lead_interval: leadInterval, difference, interval, wins, views, unjudged } = method;
  const remarks = [
    unjudged > 0 && `${count(unjudged)} of ${count(views)} views cannot be judged; such a view counts as a merit of 0.`,
    leadInterval && `Lead over ${methodName(next)}: ${withInterval(lead, leadInterval)}.`,
    interval && `Against ${methodName(baseline)}, the first given: ` +
      (next === baseline ? "" : `${withInterval(difference, interval)}, `) + `ahead in ${count(wins)} of ${count(views)} views.`,
  ];
  return element("li", { value: method.rank }, element("b", { title: method.method }, methodName(method)), figuresOf(method),
    ...remarks.filter(Boolean).map((remark) => element("small", {}, remark)));
}

if (data.methods.length) {
  const ranked = [...data.methods].sort((a, b) => a.rank - b.rank);
  byId("comparison").hidden = false;
  byId("verdict").textContent = shortened(data.verdict ?? "");
  byId("methods").append(...ranked.map((method, at) => methodItem(method, ranked[at + 1])));
}
