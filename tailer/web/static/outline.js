// Connect a conversation with its outline: show each prompt's cost, and point out the entry that is being read.

import { currentPlace } from "./place.js";

const MARGIN = 40; // Pixels. The last line of the turn before may still be on the screen.

let current = null;

// In a long session, the turns are loaded later than the first nodes.
function showCostsOfTurns() {
  const costs = JSON.parse(document.getElementById("turns").dataset.costs ?? "{}");
  for (const label of document.querySelectorAll("[data-cost-of]")) {
    label.textContent = costs[label.dataset.costOf] ?? "";
  }
}

function pointOutCurrentEntry() {
  const entries = [...document.querySelectorAll("#outline a")];
  const reading = currentPlace(MARGIN)?.outer;
  const entry = entries.findLast(({ hash }) => Number(hash.slice("#n".length)) <= reading) ?? entries[0];
  current?.removeAttribute("aria-current");
  entry?.setAttribute("aria-current", "location");
  if (entry && entry !== current) {
    const list = entry.closest("ol");
    const fromTop = entry.offsetTop - list.scrollTop;
    const isInView = fromTop >= 0 && fromTop + entry.offsetHeight <= list.clientHeight;
    const mayBeClicked = list.matches(":hover");
    if (!isInView && !mayBeClicked) list.scrollTop = entry.offsetTop - list.clientHeight / 2;
  }
  current = entry;
}

showCostsOfTurns();
pointOutCurrentEntry();
document.addEventListener("afterchange", showCostsOfTurns);
document.addEventListener("afterchange", pointOutCurrentEntry);
addEventListener("scroll", pointOutCurrentEntry);
