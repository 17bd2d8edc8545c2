
/**
 * Gives each of `areas`, largest first, a rectangle in `box`. Rows are laid along the shorter
 * side, and a row grows for as long as that makes its worst rectangle squarer.
 */
function squarify(areas, box) {
  let { x, y, width, height } = box;
  const rectangles = [];

  for (let start = 0; start < areas.length; ) {
    const side = Math.min(width, height);
    const worst = (sum, last) =>
      Math.max((side * side * areas[start]) / (sum * sum), (sum * sum) / (side * side * last));

    let end = start + 1;
    let sum = areas[start];
    while (end < areas.length && worst(sum + areas[end], areas[end]) <= worst(sum, areas[end - 1])) {
      sum += areas[end++];
    }

    const thickness = sum / side;
    const isColumn = width >= height;
    let along = 0;
    for (const area of areas.slice(start, end)) {
      const length = area / thickness;
      rectangles.push(isColumn
        ? { x, y: y + along, width: thickness, height: length }
        : { x: x + along, y, width: length, height: thickness });
      along += length;
    }

    if (isColumn) [x, width] = [x + thickness, width - thickness];
    else [y, height] = [y + thickness, height - thickness];
    start = end;
  }
  return rectangles;
}

/** Draws `tiles`, each `{label, size, hue, open}` and largest first, as buttons. */
function drawTreemap(container, tiles) {
  const box = { x: 0, y: 0, width: container.clientWidth || 1, height: container.clientHeight };
  const scale = (box.width * box.height) / tiles.reduce((sum, tile) => sum + tile.size, 0);
  const rectangles = squarify(tiles.map((tile) => tile.size * scale), box);

  container.replaceChildren(...tiles.map((tile, index) => {
    const { x, y, width, height } = rectangles[index];
    const title = printable(`${tile.label}, ${formatSize(tile.size)}`);
    const lines = width < 36 || height < 20 ? [] : [tile.label, formatSize(tile.size)];
    const spans = lines.slice(0, height < 38 ? 1 : 2).map((line) => element("span", {}, line));

    const button = element("button", { className: "tile", title, onclick: tile.open }, ...spans);
    button.setAttribute("aria-label", title);
    button.style.cssText = `--hue: ${tile.hue};
      left: ${(100 * x) / box.width}%; width: ${(100 * width) / box.width}%;
      top: ${(100 * y) / box.height}%; height: ${(100 * height) / box.height}%`;
    return button;
  }));
}
