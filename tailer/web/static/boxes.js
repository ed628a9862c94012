// Remember how far each long text was scrolled in its box, so that it comes back there when the page is loaded again.

export const boxes = { ...history.state?.boxes }; // The `scrollTop` of each, by its key.

const restored = new WeakSet();

// A box has no id. It is known by the nearest id around it, and by its number there.
function keyOf(box) {
  const holder = box.closest("[id]");
  return `${holder.id} ${[...holder.querySelectorAll("pre")].indexOf(box)}`;
}

// Each box is restored only once, when it has arrived. After that it belongs to the reader.
export function restoreBoxes() {
  for (const box of document.querySelectorAll(".node pre")) {
    if (restored.has(box)) continue;
    restored.add(box);
    const key = keyOf(box);
    if (key in boxes) box.scrollTop = boxes[key];
  }
}

// Call `listener` whenever a box has moved from where it was remembered.
export function onBoxScroll(listener) {
  const remember = ({ target: box }) => {
    if (!box.matches?.(".node pre") || boxes[keyOf(box)] === box.scrollTop) return;
    boxes[keyOf(box)] = box.scrollTop;
    listener();
  };
  document.addEventListener("scroll", remember, { capture: true });
}
