// Views describe elements with `h`, and `patch` makes the page match. It touches only what
// differs, so that scroll, focus, selection and open folds outlive an update.
// A string only ever becomes a text node or an attribute's value.

const drawnFrom = new WeakMap();

/** `h("a.note", {href}, "text", child)`. The attributes may be left out; `key` names a list item. */
export function h(selector, ...rest) {
  const [tag, ...classes] = selector.split(".");
  const hasAttributes = rest[0]?.constructor === Object && !rest[0].tag;
  const { key, ...attributes } = hasAttributes ? rest.shift() : {};
  if (classes.length) attributes.class = classes.join(" ");
  const name = `${selector}#${key ?? attributes.id ?? ""}`;
  return { tag, name, attributes, children: rest };
}

export function patch(parent, children) {
  const spare = Map.groupBy(parent.childNodes, (node) => drawnFrom.get(node)?.name ?? "text");
  const nodes = [children]
    .flat(Infinity)
    .filter((child) => child || child === 0)
    .map((child) =>
      child.tag
        ? patchElement(spare.get(child.name)?.shift(), child)
        : patchText(spare.get("text")?.shift(), String(child)),
    );
  for (const node of [...spare.values()].flat()) node.remove();

  let cursor = parent.firstChild;
  for (const node of nodes) {
    // A node that moves loses focus and selection, so the others move around it.
    if (node === cursor || (node.parentNode && inUse(node))) cursor = node.nextSibling;
    else parent.insertBefore(node, cursor);
  }
}

function patchText(node, text) {
  node ??= new Text(text);
  if (node.data !== text) node.data = text;
  return node;
}

function patchElement(node, wanted) {
  node ??= document.createElement(wanted.tag);
  const before = drawnFrom.get(node)?.attributes ?? {};
  for (const name of Object.keys({ ...before, ...wanted.attributes })) {
    const value = wanted.attributes[name];
    if (value === before[name]) continue;
    if (name.startsWith("on") || name === "value") node[name] = value;
    else if (name === "style") node.style.cssText = value;
    else if (value === false || value == null) node.removeAttribute(name);
    else node.setAttribute(name, value === true ? "" : value);
  }
  drawnFrom.set(node, wanted);
  patch(node, wanted.children);
  return node;
}

function inUse(node) {
  return node.contains(document.activeElement) || node.contains(getSelection().anchorNode);
}

/**
 * Opens the folds around an element, or around the quote marked in it, and goes there. Says whether
 * there is such an element.
 */
export function reveal(id) {
  document.querySelector("[data-revealed]")?.removeAttribute("data-revealed");
  const target = document.getElementById(id);
  if (!target) return false;
  const quote = target.querySelector("mark");
  const spot = quote ?? target;
  for (let node = spot; node; node = node.parentElement) {
    if (node instanceof HTMLDetailsElement) node.open = true;
  }
  target.toggleAttribute("data-revealed", true);
  target.tabIndex = -1;
  target.focus({ preventScroll: true });
  // A panel scrolls by itself, so that the reader keeps their place in the timeline.
  const panel = target.closest(".panel");
  if (panel) panel.scrollTop = target === panel ? 0 : target.offsetTop - panel.clientHeight / 3;
  else spot.scrollIntoView({ block: quote ? "center" : "nearest" });
  return true;
}
