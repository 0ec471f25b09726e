// Shows the value of the point nearest to a mouse or a finger. Places are in percent of the plot.
const pointer = document.getElementById("pointer");
const readout = document.getElementById("readout");
const GAP = 12;

function nearest(curves, box, event) {
  let found = null;
  for (const [label, points] of curves) {
    for (const [across, down, where, value] of points) {
      const x = box.left + (box.width * across) / 100;
      const y = box.top + (box.height * down) / 100;
      const distance = Math.hypot(x - event.clientX, y - event.clientY);
      if (!found || distance < found.distance) found = { distance, x, y, label, where, value };
    }
  }
  return found;
}

function place(element, x, y) {
  element.style.left = `${x + scrollX}px`;
  element.style.top = `${y + scrollY}px`;
}

function show(point) {
  pointer.hidden = readout.hidden = !point;
  if (!point) return;
  readout.textContent = `${point.label}\n${point.value} at ${point.where}`;
  const rightmost = document.documentElement.clientWidth - readout.offsetWidth - GAP;
  const left = Math.max(GAP, Math.min(point.x - readout.offsetWidth / 2, rightmost));
  place(pointer, point.x, point.y);
  place(readout, left, point.y - readout.offsetHeight - GAP);
}

for (const plot of document.querySelectorAll(".plot")) {
  let curves;
  const follow = (event) => {
    curves ??= JSON.parse(plot.dataset.points);
    show(nearest(curves, plot.getBoundingClientRect(), event));
  };
  plot.addEventListener("pointerdown", follow);
  plot.addEventListener("pointermove", follow);
  // A finger leaves as soon as it is lifted, which is when the value can first be seen.
  plot.addEventListener("pointerleave", (event) => event.pointerType === "mouse" && show(null));
}
document.addEventListener("pointerdown", (event) => event.target.closest(".plot") || show(null));
