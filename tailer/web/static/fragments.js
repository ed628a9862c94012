// Fill in the page, and keep it current.
//
// A `.fragment` is an element that the server can render alone, at its `data-src`. It is stale if it is `data-empty`,
// or if the data has changed since it was fetched. A stale fragment is fetched when it comes near the screen, or at
// once if it is `data-eager`. If the server sends a second element, that is the placeholder of the next fragment.

import { morph } from "./morph.js";

const POLL_MS = 1000;
const NEAR = "800px";

const notices = document.getElementById("notices");
const known = new WeakSet();
const near = new WeakSet();
const stale = new WeakSet();
const loading = new WeakSet();

const observer = new IntersectionObserver(
  (entries) => {
    for (const { target, isIntersecting } of entries) {
      if (isIntersecting) near.add(target);
      else near.delete(target);
    }
    loadStaleFragments();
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

function loadStaleFragments() {
  for (const fragment of document.querySelectorAll(".fragment")) {
    if (!known.has(fragment)) {
      known.add(fragment);
      observer.observe(fragment);
      if ("empty" in fragment.dataset) stale.add(fragment);
    }
    const isWanted = near.has(fragment) || "eager" in fragment.dataset;
    if (stale.has(fragment) && isWanted && !loading.has(fragment)) load(fragment);
  }
}

async function load(fragment) {
  stale.delete(fragment);
  loading.add(fragment);
  try {
    const [fresh, placeholder] = await fetchElements(fragment.dataset.src);
    keepingScrollPosition(() => {
      morph(fragment, fresh);
      if (placeholder && !fragment.nextElementSibling) fragment.after(placeholder);
      showCostsOfTurns();
    });
  } catch {
    return stale.add(fragment); // The next poll tries again.
  } finally {
    loading.delete(fragment);
  }
  loadStaleFragments();
}

// The first node on the screen stays where it is, unless the top of the page is in view.
function keepingScrollPosition(change) {
  const top = (node) => node.getBoundingClientRect().top;
  const anchor = [...document.querySelectorAll(".node")].find((node) => node.getBoundingClientRect().bottom > 0);
  const before = anchor && top(anchor);
  change();
  if (anchor?.isConnected && scrollY > 0) scrollBy(0, top(anchor) - before);
}

// In a long session, the turns are loaded later than the first nodes.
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
        for (const fragment of document.querySelectorAll(".fragment:not(.lines)")) stale.add(fragment);
      }
      keepingScrollPosition(() => morph(notices, fresh));
      loadStaleFragments();
    } catch {
      const words = "This page is no longer kept current: tailer serve has stopped, or cannot read the database.";
      notices.replaceChildren(Object.assign(document.createElement("p"), { className: "notice", textContent: words }));
    }
  }
  setTimeout(poll, POLL_MS);
}

if (notices) {
  keepingScrollPosition(showCostsOfTurns);
  loadStaleFragments();
  setTimeout(poll, POLL_MS);
}
