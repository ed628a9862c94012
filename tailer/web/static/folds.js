// Remember which folds of a conversation are open, so that they can be opened again when the page is loaded again.
//
// A run of steps is remembered by its nodes, because where a run begins depends on where the page begins.

export const folds = { ...history.state?.folds }; // Whether each is open, by id.

export function restoreFolds() {
  for (const [id, isOpen] of Object.entries(folds)) {
    const fold = document.getElementById(id)?.closest("details");
    if (fold && !fold.matches(".short")) fold.open = isOpen;
  }
}

function remember({ target: fold }) {
  if (!fold.matches("details:not(.short)")) return;
  const members = fold.matches(".steps") ? fold.querySelectorAll(":scope > .node") : [fold];
  for (const { id } of members) folds[id] = fold.open;
}

restoreFolds();
document.addEventListener("toggle", remember, { capture: true });
