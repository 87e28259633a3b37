
// Paths without the folder that they share, which the page's header names once.
function sharedFolder(paths) {
  const folderOf = (path) => path.slice(0, Math.max(path.lastIndexOf("/"), path.lastIndexOf("\\")) + 1);
  let folder = folderOf(paths[0] ?? "");
  for (const path of paths) {
    while (!path.startsWith(folder)) folder = folderOf(folder.slice(0, -1));
  }
  return folder.length > 1 ? folder : "";
}

// Gives each item its `name`, and returns the folder that the names lack.
function nameItems(items, field) {
  const folder = sharedFolder(items.map((item) => item[field]));
  items.forEach((item) => (item.name = item[field].slice(folder.length)));
  return folder;
}

const folders = [["Images", nameItems(rows, "query")], ["References", nameItems(references, "path")], ["True photos", nameItems(truths, "path")]]
  .filter(([, folder]) => folder);
const root = folders.length > 1 ? sharedFolder(folders.map(([, folder]) => folder)) : "";

// A text with `prefixes` taken off the paths in it.
function without(prefixes, text) {
  const literal = (prefix) => prefix.replace(/[^\w]/g, "\\$&");
  const longestFirst = prefixes.filter(Boolean).sort((a, b) => b.length - a.length).map(literal);
  return longestFirst.length ? text.replace(new RegExp(`(^|[\\s(])(?:${longestFirst.join("|")})(?=[^\\s,;:])`, "g"), "$1") : text;
}
const shortened = (text) => without([root, ...folders.map(([, folder]) => folder)], text);

// What is wrong with a row, if anything. A row of version 0.1 does not explain its defect, though it may warn of something else.
function reasonOf({ message, defect }) {
  const isExplained = message && (defect === "error" || !data.version.startsWith("0.1."));
  return [!isExplained && DEFECTS[defect], message && shortened(message)].filter(Boolean).join(" ");
}

const viewpointFolder = sharedFolder([...candidates.keys()]);
const viewpointName = (viewpoint) => `Viewpoint ${without([viewpointFolder], viewpoint)}`;

function standingOf({ viewpoint, rank, defect }) {
  if (viewpoint == null) return null;
  const [name, rivals] = [viewpointName(viewpoint), candidates.get(viewpoint).length];
  if (lacksWinner(viewpoint)) return `${name} has no winner`;
  return rivals < 2 ? name : `${name}, ${defect ? "cannot win" : `rank ${rank} of ${count(rivals)}`}`;
}
