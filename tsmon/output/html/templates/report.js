// Shows the entry under a mouse or a finger, and moves it by one entry with the arrow keys.
// Places are shares of a chart's frame, from its left and from its bottom.
const pointer = document.getElementById("pointer");
const readout = document.getElementById("readout");
const stored = JSON.parse(readout.dataset.entries);
const GAP = 12;
// Of the entries within so many pixels to the side, the height of the pointer picks one.
const COLUMN = 1;
// Between curves, a pixel to the side counts as so many up or down.
const SIDEWAYS = 4;
const MOVES = { ArrowLeft: -1, ArrowRight: 1 };
const charts = new Map();
let shown = null;

function stepsOf(gaps) {
  const steps = [];
  let step = 0;
  for (const [gap, count] of gaps) {
    for (let turn = 0; turn < count; turn++) steps.push((step += gap));
  }
  return steps;
}

// A value beyond the scale lies on its edge, and one that is no number at the top.
function heightOf(text, low, high, isLog) {
  const value = Number(text);
  if (Number.isNaN(value)) return 1;
  const scaled = isLog ? Math.log10(Math.max(value, 0)) : value;
  return Math.min(1, Math.max(0, (scaled - low) / (high - low)));
}

function curvesOf(plot) {
  const figure = plot.closest("figure");
  if (!charts.has(figure)) {
    const [[first, last], curves] = JSON.parse(figure.dataset.chart);
    charts.set(figure, curves.map(([label, storedAt, low, high, isLog, place]) => {
      const steps = stepsOf(stored[storedAt].gaps);
      const values = stored[storedAt].values.split(" ");
      const across = steps.map((step) => (step - first) / (last - first));
      const heights = values.map((text) => heightOf(text, low, high, isLog));
      return { label, place, steps, values, across, heights };
    }));
  }
  return charts.get(figure);
}

// The inner <svg> cuts the lines at the frame, and so has its size.
function frameOf(plot) {
  const inner = plot.querySelector("svg svg");
  const { x, y, width, height } = inner.viewBox.baseVal;
  const toScreen = inner.parentNode.getScreenCTM();
  const corner = new DOMPoint(x, y + height).matrixTransform(toScreen);
  return { left: corner.x, bottom: corner.y, width: width * toScreen.a, height: height * toScreen.d };
}

function nearestOn(curve, frame, event) {
  let found = null;
  curve.across.forEach((across, index) => {
    const sideways = Math.abs(frame.left + across * frame.width - event.clientX);
    const upright = Math.abs(frame.bottom - curve.heights[index] * frame.height - event.clientY);
    const beside = Math.max(sideways, COLUMN);
    const distance = SIDEWAYS * sideways + upright;
    const isNearer = !found || beside < found.beside || (beside === found.beside && distance < found.distance);
    if (isNearer) found = { curve, index, beside, distance };
  });
  return found;
}

function nearest(plot, event) {
  const frame = frameOf(plot);
  const found = curvesOf(plot).map((curve) => nearestOn(curve, frame, event));
  return { plot, ...found.reduce((best, entry) => (entry.distance < best.distance ? entry : best)) };
}

// The entry comes first, and then what the chart's other curves have at the same step.
function textOf({ plot, curve, index }) {
  const step = curve.steps[index];
  const lines = [curve.place || `step ${step}`, `${curve.label}: ${curve.values[index]}`];
  for (const other of curvesOf(plot)) {
    const at = other === curve ? -1 : other.steps.lastIndexOf(step);
    if (at >= 0) lines.push(`${other.label}: ${other.values[at]}`);
  }
  return lines.join("\n");
}

function place(element, x, y) {
  element.style.left = `${x + scrollX}px`;
  element.style.top = `${y + scrollY}px`;
}

function show(entry) {
  shown = entry;
  pointer.hidden = readout.hidden = !entry;
  if (!entry) return;
  readout.textContent = textOf(entry);
  const frame = frameOf(entry.plot);
  const x = frame.left + entry.curve.across[entry.index] * frame.width;
  const y = frame.bottom - entry.curve.heights[entry.index] * frame.height;
  const rightmost = document.documentElement.clientWidth - readout.offsetWidth - GAP;
  const above = y - readout.offsetHeight - GAP;
  place(pointer, x, y);
  place(readout, Math.max(GAP, Math.min(x - readout.offsetWidth / 2, rightmost)), above < 0 ? y + GAP : above);
}

function unfold(sections) {
  for (const details of sections?.querySelectorAll("details") ?? []) details.open = true;
}

for (const plot of document.querySelectorAll(".plot")) {
  const follow = (event) => show(nearest(plot, event));
  plot.addEventListener("pointerdown", follow);
  plot.addEventListener("pointermove", follow);
  // A finger leaves as soon as it is lifted, which is when the value can first be seen.
  plot.addEventListener("pointerleave", (event) => event.pointerType === "mouse" && show(null));
  plot.addEventListener("focus", () => shown?.plot === plot || show({ plot, curve: curvesOf(plot)[0], index: 0 }));
  plot.addEventListener("blur", () => shown?.plot === plot && show(null));
}
document.addEventListener("pointerdown", (event) => event.target.closest(".plot") || show(null));
document.addEventListener("keydown", (event) => {
  if (!shown || !(event.key in MOVES) || event.altKey || event.metaKey) return;
  event.preventDefault();
  const index = shown.index + MOVES[event.key];
  if (index in shown.curve.steps) show({ ...shown, index });
});

const hints = new ResizeObserver((changes) => {
  for (const { target } of changes) target.previousElementSibling.hidden = target.scrollWidth <= target.clientWidth;
});
for (const table of document.querySelectorAll(".scrolls")) hints.observe(table);

const unfoldLinked = () => unfold(document.querySelector("section:target"));
addEventListener("hashchange", unfoldLinked);
addEventListener("load", unfoldLinked);
addEventListener("beforeprint", () => unfold(document));
