// The verdict of a check, and each rejected frame beside the photo that exposes it.
const MOST_REJECTED = 60;

function rejectedItem(row) {
  const pair = [picture(row.pictures, "photo", row.regions), picture(row.reference.pictures)];
  const names = [element("span", {}, element("b", {}, row.name), " ", ...row.badges.map(badge)), element("small", {}, row.reference.name)];
  return element("li", {}, element("button", { className: "link", onclick: () => openRow(row, rows) }, ...pair, ...names), element("small", {}, row.message));
}

if (IS_CHECK) {
  const isFaulty = (row) => row.badges.some((name) => !["dropped", "duplicate"].includes(name));
  const rejected = rows.filter((row) => KINDS.dropped(row) && isFaulty(row) && row.reference);
  const more = rejected.length > MOST_REJECTED ? ` The first ${MOST_REJECTED} are here, and all are in the table.` : "";
  document.body.classList.add("check");
  byId("frames").hidden = false;
  byId("frames").append(element("h2", {}, data.verdict),
    element("p", {}, rejected.length ? `Each rejected frame is on the left, and the photo that exposes it on the right.${more}` : "No frame is rejected for a fault."),
    element("ol", {}, ...rejected.slice(0, MOST_REJECTED).map(rejectedItem)));
}
