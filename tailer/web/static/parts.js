// Fill in the page, and keep it current.
//
// A `.part` is an element that the server renders alone, at its `data-src`. It is due if it is `data-empty`, or if the
// data changed since it was fetched. One that is due is fetched when it comes near the screen, or at once if it is
// `data-eager`. Any element that the server sends after it is the placeholder of the next part.

import { morph } from "./morph.js";

const POLL_MS = 1000;
const NEAR = "800px";

const notices = document.getElementById("notices");
const known = new WeakSet();
const near = new WeakSet();
const due = new WeakSet();
const loading = new WeakSet();

const observer = new IntersectionObserver(
  (entries) => {
    for (const { target, isIntersecting } of entries) {
      if (isIntersecting) near.add(target);
      else near.delete(target);
    }
    loadWhatIsDue();
  },
  { rootMargin: NEAR },
);

async function fetchElements(address) {
  const response = await fetch(address);
  if (!response.ok) throw new Error(`the server answered ${response.status}`);
  const holder = document.createElement("template");
  holder.innerHTML = await response.text();
  return [...holder.content.children];
}

function loadWhatIsDue() {
  for (const part of document.querySelectorAll(".part")) {
    if (!known.has(part)) {
      known.add(part);
      observer.observe(part);
      if ("empty" in part.dataset) due.add(part);
    }
    const isWanted = near.has(part) || "eager" in part.dataset;
    if (due.has(part) && isWanted && !loading.has(part)) load(part);
  }
}

async function load(part) {
  due.delete(part);
  loading.add(part);
  try {
    const [fresh, placeholder] = await fetchElements(part.dataset.src);
    keepingThePlace(() => {
      morph(part, fresh);
      if (placeholder && !part.nextElementSibling) part.after(placeholder);
      showCostsOfTurns();
    });
  } catch {
    return due.add(part); // The next poll tries again.
  } finally {
    loading.delete(part);
  }
  loadWhatIsDue();
}

// The first node on the screen stays where it is, unless the top of the page is in view.
function keepingThePlace(change) {
  const top = (node) => node.getBoundingClientRect().top;
  const read = [...document.querySelectorAll(".node")].find((node) => node.getBoundingClientRect().bottom > 0);
  const before = read && top(read);
  change();
  if (read?.isConnected && scrollY > 0) scrollBy(0, top(read) - before);
}

// The turns of a long session come after its first nodes do.
function showCostsOfTurns() {
  const costs = JSON.parse(document.getElementById("turns")?.dataset.costs ?? "{}");
  for (const label of document.querySelectorAll("[data-cost-of]")) {
    label.textContent = costs[label.dataset.costOf] ?? "";
  }
}

async function poll() {
  if (!document.hidden) {
    try {
      const [fresh] = await fetchElements(notices.dataset.src);
      if (fresh.dataset.fingerprint !== notices.dataset.fingerprint) {
        for (const part of document.querySelectorAll(".part:not(.lines)")) due.add(part);
      }
      keepingThePlace(() => morph(notices, fresh));
      loadWhatIsDue();
    } catch {
      const words = "This page is no longer kept current: tailer serve has stopped, or cannot read the database.";
      notices.replaceChildren(Object.assign(document.createElement("p"), { className: "notice", textContent: words }));
    }
  }
  setTimeout(poll, POLL_MS);
}

if (notices) {
  keepingThePlace(showCostsOfTurns);
  loadWhatIsDue();
  setTimeout(poll, POLL_MS);
}
