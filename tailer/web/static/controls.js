// Make the Copy button work, and help with the filters and the search. The pages can be used without this script.

document.addEventListener("click", async ({ target }) => {
  if (target.dataset.copies) {
    await navigator.clipboard.writeText(document.getElementById(target.dataset.copies).textContent);
    target.textContent = "Copied";
  }
});

const filters = document.querySelector("form.controls");

// An empty filter stays out of the address. A date that was not changed stays as it was given, such as `6d`.
filters?.addEventListener("formdata", ({ formData }) => {
  for (const date of filters.querySelectorAll("[data-as-given]")) {
    if (date.value === date.defaultValue) formData.set(date.name, date.dataset.asGiven);
  }
  for (const [name, value] of [...formData]) {
    if (!value) formData.delete(name);
  }
});

// After Back, a browser may show the page as it was left, with values that were typed for the next one.
addEventListener("pageshow", ({ persisted }) => persisted && filters?.reset());

// Enter opens the first hit of a new search, and Tab goes to the next. After Back, the reader is further down.
addEventListener("load", () => {
  const isNew = performance.getEntriesByType("navigation")[0].type === "navigate";
  if (isNew) document.querySelector(":is(#hits, #near-hits) .hit a")?.focus({ preventScroll: true });
});
