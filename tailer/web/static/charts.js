// Show a chart's values on hover and on focus, and let the arrow keys move between its columns.

const MARGIN = 8;
// As a popover, the tip also shows above the panel of a narrow window.
const tip = Object.assign(document.createElement("div"), { className: "tip", popover: "manual" });
document.body.append(tip);

function showValues({ target }) {
  const source = target.closest("[data-hover]");
  tip.togglePopover(Boolean(source));
  if (!source) return;
  tip.textContent = source.getAttribute("aria-label");
  const box = source.getBoundingClientRect();
  const fitsOnTheRight = box.right + tip.offsetWidth + 2 * MARGIN < document.documentElement.clientWidth;
  const left = fitsOnTheRight ? box.right + MARGIN : box.left - MARGIN - tip.offsetWidth;
  tip.style.left = `${Math.max(MARGIN, left)}px`;
  tip.style.top = `${box.top}px`;
}

function moveAmongColumns(event) {
  const column = event.target;
  if (!column.matches(".columns > a")) return;
  const next = {
    ArrowLeft: column.previousElementSibling,
    ArrowRight: column.nextElementSibling,
    Home: column.parentNode.firstElementChild,
    End: column.parentNode.lastElementChild,
  }[event.key];
  if (!next) return;
  event.preventDefault();
  column.tabIndex = -1;
  next.tabIndex = 0;
  next.focus();
}

document.addEventListener("pointerover", showValues);
document.addEventListener("focusin", showValues);
document.addEventListener("wheel", () => tip.hidePopover());
document.addEventListener("keydown", moveAmongColumns);
