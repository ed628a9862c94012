// Update an element to match a fresh copy of it, and change only what differs.
// So what is open stays open, and the focus and the selection stay where they are.

export function morph(old, fresh) {
  if (old.nodeName !== fresh.nodeName) return old.replaceWith(fresh);
  if (old.nodeType !== Node.ELEMENT_NODE) {
    if (old.data !== fresh.data) old.data = fresh.data;
    return;
  }
  copyAttributes(old, fresh);
  morphChildren(old, fresh);
}

function copyAttributes(old, fresh) {
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (name === "open" || value === old.getAttribute(name)) continue;
    if (value === null) old.removeAttribute(name);
    else old.setAttribute(name, value);
  }
}

function isLoadedSeparately(node) {
  return node.hasAttribute?.("data-loaded-separately");
}

// Children that have an id are paired by it, and the others in order.
function morphChildren(old, fresh) {
  const freshIds = new Set([...fresh.children].map((child) => child.id));
  for (const child of [...old.children]) {
    if (child.id && !freshIds.has(child.id)) child.remove();
  }
  const withId = new Map([...old.children].map((child) => [child.id, child]));
  let next = old.firstChild;
  const dropNext = () => {
    const dropped = next;
    next = next.nextSibling;
    dropped.remove();
  };
  for (const child of [...fresh.childNodes]) {
    const isNextWithoutId = () => next && !next.id;
    const paired = child.id ? withId.get(child.id) : isNextWithoutId() && next;
    while (child.id && paired && isNextWithoutId()) dropNext(); // The fresh copy has nothing more before this child.
    if (paired && paired === next) next = next.nextSibling;
    else old.insertBefore(paired || child, next);
    if (paired && ![paired, child].every(isLoadedSeparately)) morph(paired, child);
    withId.delete(child.id); // If two have the same id, the second is new.
  }
  while (next) dropNext();
}
