// Replaces the document with the faults in the layout of each report that it frames.

function* faults(page) {
  const root = page.documentElement;
  if (root.scrollWidth > root.clientWidth) yield "The page is wider than the screen.";
  if (page.defaultView.getComputedStyle(page.body).margin !== "0px") yield "The policy refused the style.";
  for (const svg of page.querySelectorAll("svg")) {
    const { width, height } = svg.viewBox.baseVal;
    const earlier = [];
    for (const text of svg.querySelectorAll("text")) {
      const box = text.getBBox();
      if (box.x < 0 || box.y < 0 || box.x + box.width > width || box.y + box.height > height) {
        yield `Clipped: ${text.textContent}`;
      }
      if (earlier.some((other) => overlap(box, other))) yield `Overlaps: ${text.textContent}`;
      earlier.push({ x: box.x, y: box.y, width: box.width, height: box.height });
    }
  }
}

function overlap(one, other) {
  const shared = (start, size) =>
    Math.min(one[start] + one[size], other[start] + other[size]) - Math.max(one[start], other[start]);
  // A line's box is taller than its letters.
  return shared("x", "width") > 0 && shared("y", "height") > 3;
}

addEventListener("load", () => {
  const frames = [...document.querySelectorAll("iframe")];
  const found = frames.map((frame) => [frame.name, [...faults(frame.contentDocument)]]);
  document.body.textContent = JSON.stringify(Object.fromEntries(found));
});
