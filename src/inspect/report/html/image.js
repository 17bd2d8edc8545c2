
const MAX_TILES = 120;
const SMALLEST_SHARE = 0.002;

/** What the treemap and the list of files are narrowed to. */
const view = { layer: null, package: null, directory: 0, totals: null };

function isInView(row) {
  return (view.layer === null || files.layer[row] === view.layer)
    && (view.package === null || originOf(row).package === view.package);
}

function badge(layer) {
  const node = element("span", { className: "badge", title: `layer ${layer}` }, layer);
  node.style.setProperty("--hue", hueOf(layer));
  return node;
}

/** A line of a list: a button if it has an `onclick`. */
function line(onclick, lead, main, note, side) {
  return element(onclick ? "button" : "div", { className: "row", onclick }, lead,
    element("span", { className: "main" }, main, note ? element("small", {}, note) : null),
    element("span", { className: "side" }, side));
}

const code = (text) => element("span", { className: "code" }, text);

function showOverview() {
  document.title = printable(summary.reference) + " · ohpack";
  const { os, architecture, variant } = summary.platform;
  setText("title", summary.reference);
  setText("identity", `${[os, architecture, variant].filter(Boolean).join("/")} · ${summary.digest}`);
  setText("config", JSON.stringify(summary.config, null, 2));

  byId("figures").append(...facts({
    Size: formatSize(summary.size),
    Unpacked: formatSize(summary.unpacked_size),
    Files: summary.files.toLocaleString("en"),
    Packages: summary.packages.length.toLocaleString("en"),
    Efficiency: (100 * summary.efficiency).toFixed(2) + "%",
    Wasted: formatSize(summary.wasted_bytes),
  }));

  byId("waste").hidden = summary.wasted.length + summary.duplicates.length === 0;
  showList("wasted", summary.wasted, ({ path, count, size }) =>
    line(null, null, code(path), `written or removed in ${count} layers`, formatSize(size)));
  showList("duplicates", summary.duplicates, ({ paths: [first, ...others], size }) => {
    const more = others.length > 3 ? ` and ${others.length - 3} more` : "";
    const note = "the same as " + others.slice(0, 3).join(", ") + more;
    return line(null, null, code(first), note, formatSize(size * others.length));
  });
}

function showLayers() {
  showList("layers", summary.layers, (layer) => {
    const notes = [counted(layer.files, "file"), formatSize(layer.unpacked_size) + " unpacked"];
    if (layer.packages.length) notes.push(counted(layer.packages.length, "package"));

    const toggle = () => narrow({ layer: view.layer === layer.index ? null : layer.index });
    const title = element("span", { className: "clamp", title: layerTitle(layer) }, layerTitle(layer));
    return line(toggle, badge(layer.index), title, notes.join(" · "), formatSize(layer.size));
  });
}

function showPackages() {
  const sizes = new Float64Array(summary.packages.length);
  for (let row = 1; row < rowCount; row++) {
    if (originOf(row).package !== null) sizes[originOf(row).package] += roomFor(row);
  }

  const matches = matcher("package-search");
  const packages = summary.packages
    .map((installed, index) => ({ ...installed, index }))
    .filter(({ name, version, ecosystem }) => matches(`${name} ${version} ${ecosystem}`.toLowerCase()))
    .sort((a, b) => sizes[b.index] - sizes[a.index]);

  setText("package-count", counted(packages.length, "package"));
  showList("packages", packages, ({ name, version, ecosystem, toolbox, index }) => {
    const open = () => {
      narrow({ layer: null, package: index, directory: 0 });
      byId("search").focus();
    };
    const note = `${version} · ${ecosystem}${toolbox ? " · toolbox" : ""}`;
    return toolbox
      ? line(open, null, name, note, formatSize(sizes[index]))
      : line(null, null, name, note, "");
  });
}

function showFiles() {
  const matches = matcher("search");
  const rows = [];
  for (let row = view.directory + 1; row < ends[view.directory]; row++) {
    if (!isDirectory(row) && isInView(row) && matches(lowercasePaths[row])) rows.push(row);
  }
  if (byId("order").value === "size") rows.sort((a, b) => files.size[b] - files.size[a]);

  const scope = [
    view.directory ? `under ${paths[view.directory]}` : null,
    view.layer === null ? null : `in layer ${view.layer}`,
    view.package === null ? null : `of ${summary.packages[view.package].name}`,
  ].filter(Boolean);
  setText("file-count", [counted(rows.length, "file"), ...scope].join(" "));
  byId("reset").hidden = scope.length === 0;

  showList("files", rows, (row) => {
    const note = targets.has(row) ? "→ " + targets.get(row) : originOf(row).reason;
    const size = formatSize(files.size[row]);
    return line(() => showDetails(row), badge(files.layer[row]), code(paths[row]), note, size);
  });
}

function tilesOf(directory) {
  const { totals } = view;
  const children = childrenOf(directory).filter((row) => totals[row] > 0);
  children.sort((a, b) => totals[b] - totals[a]);

  const isVisible = (row, rank) =>
    rank < MAX_TILES && (rank === 0 || totals[row] >= totals[directory] * SMALLEST_SHARE);
  const tiles = children.filter(isVisible).map((row) => ({
    label: files.name[row] + (isDirectory(row) ? "/" : ""),
    size: totals[row],
    hue: hueOf(mainLayer(row, isInView)),
    open: () => (isDirectory(row) ? enter(row) : showDetails(row)),
    inner: () => tilesOf(row),
  }));

  const rest = children.slice(tiles.length);
  if (rest.length) {
    const size = rest.reduce((sum, row) => sum + totals[row], 0);
    const hue = hueOf(mainLayer(rest[0], isInView));
    tiles.push({ label: `${rest.length} smaller`, size, hue, open: () => byId("search").focus() });
  }
  return tiles.sort((a, b) => b.size - a.size);
}

function showTreemap() {
  const tiles = tilesOf(view.directory);
  drawTreemap(byId("treemap"), tiles);
  if (!tiles.length) byId("treemap").append(element("p", { className: "faint" }, "No bytes here."));
}

function showCrumbs() {
  const rows = [view.directory];
  while (rows[0] !== 0) rows.unshift(files.parent[rows[0]]);
  const crumb = (row) =>
    element("button", { className: "link code", onclick: () => enter(row) }, row ? files.name[row] + "/" : "root /");
  const size = element("span", { className: "faint" }, formatSize(view.totals[view.directory]));
  byId("crumbs").replaceChildren(...rows.map(crumb), size);
}

/** The button that was pressed is gone afterwards, so the focus is handed on. */
function enter(directory) {
  narrow({ directory });
  (byId("treemap").querySelector("button") ?? byId("crumbs").firstChild).focus({ preventScroll: true });
}

function narrow(change) {
  Object.assign(view, change);
  view.totals = totalSizes(isInView);
  byId("layers").querySelectorAll("button:not(.link)").forEach((button, index) => {
    button.setAttribute("aria-pressed", index === view.layer);
  });
  showCrumbs();
  showTreemap();
  showFiles();
}

byId("search").oninput = byId("order").onchange = showFiles;
byId("package-search").oninput = showPackages;
byId("reset").onclick = () => {
  narrow({ layer: null, package: null, directory: 0 });
  byId("search").focus();
};
byId("sizes").onkeydown = (event) => {
  const step = { ArrowRight: 1, ArrowDown: 1, ArrowLeft: -1, ArrowUp: -1 }[event.key];
  if (event.key === "Escape" || event.key === "Backspace") {
    enter(files.parent[view.directory]);
  } else if (step) {
    event.preventDefault();
    event.target[step > 0 ? "nextElementSibling" : "previousElementSibling"]?.focus();
  }
};

// A phone's address bar changes the height as it scrolls, which must not drop the focus.
let drawnWidth = innerWidth;
addEventListener("resize", () => {
  if (innerWidth !== drawnWidth) showTreemap();
  drawnWidth = innerWidth;
});

showOverview();
showLayers();
showPackages();
narrow({});
