
/**
 * Gives each of `areas`, largest first, a rectangle in `box`. Rows run along the shorter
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

const LABEL_HEIGHT = 21;
const INSET = 3;

/**
 * Draws `tiles`, each `{label, size, hue, open, inner}` and largest first, as buttons. A tile with
 * room to spare shows its `inner()` tiles too.
 */
function drawTreemap(container, tiles) {
  const size = { width: container.clientWidth || 1, height: container.clientHeight };
  const buttons = layOut("button", tiles, size);
  buttons.forEach((button, index) => {
    const { label, size } = tiles[index];
    button.ariaLabel = button.title = printable(`${label}, ${formatSize(size)}`);
  });
  container.replaceChildren(...buttons);
}

function layOut(tag, tiles, { width, height }) {
  const scale = (width * height) / tiles.reduce((sum, tile) => sum + tile.size, 0);
  const rectangles = squarify(tiles.map((tile) => tile.size * scale), { x: 0, y: 0, width, height });

  return rectangles.map((rectangle, index) => {
    const node = element(tag, { className: "tile" }, ...tileContents(tiles[index], rectangle));
    node.style.cssText = `--hue: ${tiles[index].hue};
      left: ${(100 * rectangle.x) / width}%; width: ${(100 * rectangle.width) / width}%;
      top: ${(100 * rectangle.y) / height}%; height: ${(100 * rectangle.height) / height}%`;
    node.onclick = (event) => {
      event.stopPropagation();
      tiles[index].open();
    };
    return node;
  });
}

function tileContents(tile, { width, height }) {
  if (width < 40 || height < LABEL_HEIGHT) return [];
  const label = element("span", { className: "label" },
    element("b", {}, tile.label), " ", formatSize(tile.size));
  if (!tile.inner || height < 3 * LABEL_HEIGHT) return [label];

  const room = { width: width - 2 * INSET, height: height - LABEL_HEIGHT - INSET };
  const inner = element("span", { className: "inner" }, ...layOut("span", tile.inner(), room));
  inner.style.inset = `${LABEL_HEIGHT}px ${INSET}px ${INSET}px`;
  return [label, inner];
}
