// Make the Copy button work, and tidy the address. The pages can be used without this script.

document.addEventListener("click", async ({ target }) => {
  if (target.dataset.copies) {
    await navigator.clipboard.writeText(document.getElementById(target.dataset.copies).textContent);
    target.textContent = "Copied";
  }
});

// An empty filter stays out of the address.
document.querySelector("form.controls")?.addEventListener("formdata", ({ formData }) => {
  for (const [name, value] of [...formData]) {
    if (!value) formData.delete(name);
  }
});
