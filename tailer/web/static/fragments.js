// Fill in the page, and keep it current.
//
// A `.fragment` is an element that the server can render, at its `data-src`. It is stale if it is `data-empty`, or if
// the data has changed since it was fetched. A stale fragment is fetched when it comes near the screen, or at once if
// it is `data-eager`. One with an id is picked from the answer by that id. One without is the first element of the
// answer, and a second element is the placeholder of the next fragment.
//
// The document gets the event `beforechange` before each change, and `afterchange` after it.

import { morph } from "./morph.js";

const POLL_MS = 1000;
const NEAR = "800px";
const REST_FACTOR = 4; // After a fetch, a fragment rests this many times as long. So a slow one cannot fill a core.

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

async function fetchFresh(element) {
  const response = await fetch(element.dataset.src);
  if (!response.ok) throw new Error(`the server answered ${response.status}`);
  const holder = document.createElement("template");
  holder.innerHTML = await response.text();
  return element.id ? holder.content.getElementById(element.id) : holder.content.firstElementChild;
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
  const started = performance.now();
  try {
    const fresh = await fetchFresh(fragment);
    const placeholder = !fragment.id && fresh.nextElementSibling;
    announcing(() => {
      morph(fragment, fresh);
      if (placeholder && !fragment.nextElementSibling) fragment.after(placeholder);
    });
    loadStaleFragments();
  } catch {
    stale.add(fragment); // A later poll tries again.
  }
  setTimeout(() => loading.delete(fragment), REST_FACTOR * (performance.now() - started));
}

function announcing(change) {
  document.dispatchEvent(new Event("beforechange"));
  change();
  document.dispatchEvent(new Event("afterchange"));
}

async function poll() {
  if (!document.hidden) {
    try {
      const fresh = await fetchFresh(notices);
      if (fresh.dataset.fingerprint !== notices.dataset.fingerprint) {
        for (const fragment of document.querySelectorAll(".fragment:not(.lines)")) stale.add(fragment);
      }
      if (!fresh.isEqualNode(notices)) announcing(() => morph(notices, fresh));
      loadStaleFragments();
    } catch {
      const words = "This page is no longer kept current: tailer serve has stopped, or cannot read the database.";
      notices.replaceChildren(Object.assign(document.createElement("p"), { className: "notice", textContent: words }));
    }
  }
  setTimeout(poll, POLL_MS);
}

if (notices) {
  loadStaleFragments();
  setTimeout(poll, POLL_MS);
}
