// A card's pods or endpoints. A few are buttons with their names. Many are signs on one canvas, since hundreds of
// boxes are slow to lay out. Their buttons are then its hidden content, for the keyboard and for screen readers.
import { element, reconcile } from "./dom.js";

const [CELL, GAP] = [20, 2];
const resizes = new ResizeObserver((entries) => {
  for (const { target, contentRect } of entries) {
    if (target.room === contentRect.width) continue;
    [target.room, target.columns] = [contentRect.width, Math.floor(contentRect.width / CELL)];
    requestAnimationFrame(() => paint(target)); // a new height here would be another resize
  }
});
const stamps = new Map();

export function showChips(card, entries, mostNamed, create, update) {
  const dense = entries.length > mostNamed;
  if (card.list?.dense !== dense) replaceList(card, dense);
  reconcile(card.list, entries, create, update);
  if (dense) paint(card.list);
}

export function describeChip(chip, tone, description) {
  if (chip.tone !== tone) chip.tone = chip.dataset.tone = tone;
  if (chip.title !== description) chip.title = chip.ariaLabel = description;
}

function replaceList(card, dense) {
  const [old, focused] = [card.list, document.activeElement];
  const list = dense ? mosaic() : element("div", "chips");
  list.dataset.arrows = "";
  card.append((card.list = Object.assign(list, { dense })));
  if (!old) return;
  list.append(...old.children);
  list.byKey = old.byKey;
  resizes.unobserve(old);
  old.remove();
  if (list.contains(focused)) focused.focus();
}

function mosaic() {
  const canvas = element("canvas", "mosaic");
  const chipAt = ({ offsetX, offsetY }) => {
    const [column, row] = [offsetX, offsetY].map((pixels) => Math.floor(pixels / CELL));
    return column < canvas.columns ? canvas.children[row * canvas.columns + column] : undefined;
  };
  canvas.onclick = (event) => event.target === canvas && chipAt(event)?.click();
  canvas.onpointermove = (event) => (canvas.title = chipAt(event)?.title ?? "");
  canvas.addEventListener("focusout", () => paint(canvas));
  canvas.addEventListener("focusin", ({ target }) => {
    paint(canvas);
    const row = Math.floor([...canvas.children].indexOf(target) / (canvas.columns || Infinity));
    canvas.style.scrollMargin = `${-row * CELL}px 0 ${(row + 1) * CELL - canvas.clientHeight}px`;
    canvas.scrollIntoView({ block: "nearest" });
  });
  resizes.observe(canvas);
  return canvas;
}

// Draws the cells that differ from what they show.
function paint(canvas) {
  const { room, columns, byKey } = canvas;
  if (!columns) return; // it has not been on the screen yet
  const [height, pen] = [Math.ceil(byKey.size / columns) * CELL, canvas.getContext("2d")];
  const size = `${room} ${height} ${devicePixelRatio}`;
  if (canvas.size !== size) {
    [canvas.size, canvas.cells, canvas.style.height] = [size, [], `${height}px`];
    [canvas.width, canvas.height] = [room, height].map((pixels) => Math.round(pixels * devicePixelRatio));
    pen.scale(devicePixelRatio, devicePixelRatio);
  }
  const focused = document.activeElement;
  const cells = [...byKey.values()].map((chip) => stampOf(chip.tone, chip === focused));
  for (let index = 0; index < Math.max(cells.length, canvas.cells.length); index++) {
    if (cells[index] === canvas.cells[index]) continue;
    const place = [(index % columns) * CELL, Math.floor(index / columns) * CELL, CELL, CELL];
    pen.clearRect(...place);
    if (cells[index]) pen.drawImage(cells[index], ...place);
  }
  canvas.cells = cells;
}

// A state's sign, drawn once in the colours that the style sheet gives it.
function stampOf(tone, focused) {
  const key = focused ? `focused ${tone}` : tone;
  if (stamps.has(key)) return stamps.get(key);
  const sample = document.body.appendChild(element("span", "chip"));
  sample.dataset.tone = tone;
  const [style, side] = [getComputedStyle(sample), CELL - GAP];
  const stamp = new OffscreenCanvas(CELL * devicePixelRatio, CELL * devicePixelRatio);
  const pen = stamp.getContext("2d");
  pen.scale(devicePixelRatio, devicePixelRatio);
  pen.fillStyle = style.backgroundColor;
  pen.roundRect(0, 0, side, side, 6);
  pen.fill();
  Object.assign(pen, { fillStyle: style.color, font: "11px system-ui", textAlign: "center", textBaseline: "middle" });
  pen.fillText(style.getPropertyValue("--sign").replaceAll('"', ""), side / 2, side / 2);
  Object.assign(pen, { strokeStyle: style.outlineColor, lineWidth: 2 });
  if (focused) pen.strokeRect(1, 1, side - 2, side - 2);
  sample.remove();
  stamps.set(key, stamp.transferToImageBitmap());
  return stamps.get(key);
}

function repaint() {
  stamps.clear();
  document.querySelectorAll(".mosaic").forEach(paint);
}

matchMedia("(prefers-color-scheme: dark)").addEventListener("change", repaint);
addEventListener("resize", repaint); // which includes zooming
