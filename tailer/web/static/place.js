// Keep the reader's place in a conversation: while it grows, after Back and reload, and when other nodes are shown.
//
// A place is the node at the top of the screen, with its distance from the top. It is kept in the history entry. The
// address names that node too, so that the server sends the right page, however far the reader has scrolled.

import { boxes, onBoxScroll, restoreBoxes } from "./boxes.js";
import { folds, restoreFolds } from "./folds.js";

const SAVE_AFTER_MS = 150;
// What can be seen of the nodes. A subagent that no call started is left out: no node of this thread leads to it.
const BLOCKS = ":is(.node, .steps:not([open])):not(details:not([open]) *, #other-subagents *)";

const thread = document.querySelector("#conversation > .thread");
const bar = document.querySelector("#conversation > header");
const opened = new URL(location.href);

// More nodes arrive after the page has opened. So `goal` is run after each change, until the reader scrolls away.
let goal = null;
let scrollAtGoal = 0;
let placeBeforeChange = null;
let saveTimer;

const top = (element) => element.getBoundingClientRect().top;
const bottom = (element) => element.getBoundingClientRect().bottom;
const numberOf = (block) => Number((block.matches(".node") ? block : block.querySelector(".node")).id.slice(1));
const showPassage = () => document.getElementById("passage")?.scrollIntoView({ block: "center" });
const nodeNumbered = (number) => document.getElementById(`n${number}`);

// Return the node at the top of the screen. If that is in a subagent, `outer` is the node that started it.
export function currentPlace(margin = 0) {
  const edge = bottom(bar) + margin;
  const blocks = [...thread.querySelectorAll(BLOCKS)];
  const outer = blocks.find((block) => bottom(block) > edge) ?? blocks.findLast((block) => !block.closest(".subagent"));
  if (!outer) return null;
  const inner = [...outer.querySelectorAll(BLOCKS)].findLast((block) => top(block) <= edge) ?? outer;
  return { outer: numberOf(outer), inner: numberOf(inner), top: top(inner) };
}

function goTo(place) {
  const inner = nodeNumbered(place.inner);
  const unloaded = !inner && nodeNumbered(place.outer)?.querySelector(".subagent[open] > .thread > [data-empty]");
  if (unloaded) return unloaded.scrollIntoView({ block: "center" }); // That makes it load.
  // A node that is no longer listed gives way to the next one.
  const node = inner ?? [...thread.querySelectorAll(".node")].find((each) => numberOf(each) >= place.outer);
  if (node) scrollBy(0, top(node.closest("details:not([open])") ?? node) - (inner ? place.top : bottom(bar)));
}

function follow() {
  scrollTo(0, document.documentElement.scrollHeight);
}

function firstGoal() {
  const saved = history.state?.place;
  const near = Number(opened.searchParams.get("near"));
  const named = () => document.getElementById(opened.hash.slice(1)) ?? thread.querySelector(".target");
  if (opened.searchParams.get("at") === "end") return follow;
  if (saved) return () => goTo(saved);
  if (near) return () => goTo({ outer: near, inner: near, top: bar.offsetHeight });
  if (document.getElementById("passage")) return showPassage;
  return named() && (() => named()?.scrollIntoView());
}

function setGoal(newGoal) {
  goal = newGoal;
  document.body.classList.toggle("following", goal === follow);
  goal?.();
  scrollAtGoal = scrollY;
}

function dropGoalIfScrolled() {
  if (goal && Math.abs(scrollY - scrollAtGoal) > 1) setGoal(null);
}

// Return the address that opens the conversation where the reader is. `base` says which nodes are shown.
function addressOf(place, base) {
  const address = new URL(base, location.href);
  address.searchParams.delete("first");
  if (goal === follow) address.searchParams.set("at", "end");
  else if (place) address.searchParams.set("near", place.outer);
  if (goal !== follow && place?.inner !== place?.outer) address.hash = `n${place.inner}`; // In a subagent.
  return address;
}

// Tell whether the address that opened the page still leads to this place. A node's link then stays as it was given.
function isWhereItOpened(place) {
  if (opened.searchParams.has("at")) return false;
  const target = opened.searchParams.has("node") && thread.querySelector(".target");
  if (target && top(target) < innerHeight && bottom(target) > 0) return true;
  return !place || place.inner === numberOf(thread.querySelector(BLOCKS));
}

function save() {
  clearTimeout(saveTimer);
  const isReturning = goal && goal !== follow && history.state?.place; // Its node may not have been loaded yet.
  if (isReturning) return history.replaceState({ ...history.state, folds, boxes }, "");
  const place = currentPlace();
  const address = isWhereItOpened(place) ? opened : addressOf(place, thread.dataset.address);
  history.replaceState({ place, folds, boxes }, "", address);
}

function saveSoon() {
  clearTimeout(saveTimer);
  saveTimer = setTimeout(save, SAVE_AFTER_MS);
}

function saveBeforeLeaving(event) {
  const link = event.target.closest("a[href]");
  if (!link) return;
  dropGoalIfScrolled();
  save();
  if (link.href === location.href) history.replaceState(null, ""); // Else the saved place would win over the link.
  const opensElsewhere = event.ctrlKey || event.metaKey || event.shiftKey;
  if (link.matches("[data-keeps-place]") && !opensElsewhere) {
    event.preventDefault();
    history.replaceState(history.state, "", addressOf(history.state.place, link.href));
    location.reload(); // Unlike the link, this keeps the history entry's state.
  }
}

// The reader has begun to read something. New lines would push it off the screen.
function stopFollowing() {
  if (goal === follow) setGoal(null);
  saveSoon();
}

function start() {
  const first = firstGoal();
  if (first !== follow) showPassage(); // The page may then go elsewhere, but the hit's own box stays at the hit.
  restoreBoxes();
  setGoal(first);
  if (goal === follow) document.getElementById("latest").focus({ preventScroll: true }); // So Tab stays in view.
  document.addEventListener("beforechange", () => {
    dropGoalIfScrolled();
    placeBeforeChange = !goal && scrollY > 0 && currentPlace();
  });
  document.addEventListener("afterchange", () => {
    restoreFolds();
    restoreBoxes();
    if (placeBeforeChange) goTo(placeBeforeChange);
    else setGoal(goal);
  });
  addEventListener("scroll", dropGoalIfScrolled);
  addEventListener("scroll", saveSoon);
  for (const input of ["wheel", "keydown", "pointerdown"]) {
    addEventListener(input, () => goal === follow || setGoal(null)); // The reader may scroll inside a long text.
  }
  addEventListener("popstate", ({ state }) => state?.place && goTo(state.place)); // Back, after a link to a hash.
  document.addEventListener("toggle", saveSoon, { capture: true });
  document.addEventListener("click", saveBeforeLeaving);
  thread.addEventListener("click", ({ target }) => target.closest("details:not([open]) > summary") && stopFollowing());
  onBoxScroll(stopFollowing);
}

const [, wanted] = opened.hash.match(/^#n(\d+)$/) ?? [];
if (wanted && !nodeNumbered(wanted) && !opened.searchParams.has("node") && !history.state?.place) {
  opened.searchParams.set("node", wanted); // The server does not see a hash, so it sent another page.
  location.replace(opened);
} else {
  history.scrollRestoration = "manual";
  addEventListener("load", start); // Until then, the browser may still scroll to the hash.
}
