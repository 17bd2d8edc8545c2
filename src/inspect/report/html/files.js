
const { summary, files } = data;
const rowCount = files.name.length;
const targets = new Map(files.targets);
const repeats = new Set(files.repeats);

const roomFor = (row) => (repeats.has(row) ? 0 : files.size[row]);
const isDirectory = (row) => files.stats[files.stat[row]].startsWith("d");
const originOf = (row) => files.origins[files.origin[row]];
const hueOf = (layer) => (210 + layer * 137) % 360;

const paths = [""];
for (let row = 1; row < rowCount; row++) paths.push(paths[files.parent[row]] + "/" + files.name[row]);
const lowercasePaths = paths.map((path) => path.toLowerCase());

/** For each row, the row just after all that it holds. */
const ends = Uint32Array.from(paths, (_, row) => row + 1);
for (let row = rowCount - 1; row > 0; row--) {
  ends[files.parent[row]] = Math.max(ends[files.parent[row]], ends[row]);
}

function childrenOf(directory) {
  const children = [];
  for (let row = directory + 1; row < ends[directory]; row = ends[row]) children.push(row);
  return children;
}

/** The size of each row with all below it, counting only the files that `isCounted`. */
function totalSizes(isCounted) {
  const totals = new Float64Array(rowCount);
  for (let row = rowCount - 1; row > 0; row--) {
    if (isCounted(row)) totals[row] += roomFor(row);
    totals[files.parent[row]] += totals[row];
  }
  return totals;
}

/** The layer that holds most of a row's bytes. */
function mainLayer(top, isCounted) {
  const bytes = new Float64Array(summary.layers.length);
  for (let row = top; row < ends[top]; row++) {
    if (isCounted(row)) bytes[files.layer[row]] += roomFor(row);
  }
  return bytes.indexOf(Math.max(...bytes));
}

/** The rows from what the recipe asked for down to `last`. A circle ends the chain. */
function chainTo(last) {
  const chain = new Set();
  for (let row = last; row != null && originOf(row).reason && !chain.has(row); row = originOf(row).by) {
    chain.add(row);
  }
  return [...chain].reverse();
}

function layerTitle(layer) {
  return layer.name ?? layer.step ?? "(no history)";
}

function showDetails(row) {
  const { package: packageIndex, patches } = originOf(row);
  const owner = summary.packages[packageIndex];
  const layer = summary.layers[files.layer[row]];

  setText("details-path", paths[row]);
  byId("details-facts").replaceChildren(...facts({
    "Size": formatSize(files.size[row]),
    "Mode, owner": files.stats[files.stat[row]],
    "Link to": targets.get(row),
    "Layer": `${layer.index}: ${layerTitle(layer)}`,
    "Package": owner && `${owner.name} ${owner.version} (${owner.ecosystem})`,
    "Patched": patches.join("\n"),
  }));

  const chain = chainTo(row);
  byId("details-why").hidden = chain.length === 0;
  byId("details-chain").replaceChildren(...chain.map((step) => element("li", {},
    element("div", { className: "code" }, paths[step]),
    element("div", { className: "faint" }, originOf(step).reason))));
  byId("details").showModal();
}
