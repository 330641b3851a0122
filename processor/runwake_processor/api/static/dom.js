// Builds and updates elements. A string only ever becomes a text node or an attribute's value.

const isContent = (item) => item !== null && item !== undefined && item !== false && item !== "";

function nodesOf(content) {
  const items = content.flat(Infinity).filter(isContent);
  return items.map((item) => (item instanceof Node ? item : new Text(item)));
}

function setAttribute(element, name, value) {
  // The content security policy allows styles only through the object model.
  if (name === "style") element.style.cssText = value;
  else element.setAttribute(name, value === true ? "" : value);
}

/** el("a.quiet", { href }, "text", child). The attributes may be left out. */
export function el(selector, ...content) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  const attributes = content[0]?.constructor === Object ? content.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (isContent(value)) setAttribute(element, name, value);
  }
  if (classes.length) element.classList.add(...classes);
  element.append(...nodesOf(content));
  return element;
}

/**
 * Makes `parent` hold the content, reusing the nodes it has, so that focus, selected text and
 * open <details> outlast a live update. Nodes pair up by `data-key`, else by position.
 * Listeners are not carried over: put them on `parent`.
 */
export function show(parent, ...content) {
  const keyOf = (node, index) => `${node.nodeName} ${node.dataset?.key ?? index}`;
  const before = [...parent.childNodes];
  const present = new Map(before.map((node, index) => [keyOf(node, index), node]));
  const wanted = nodesOf(content).map((node, index) => {
    const key = keyOf(node, index);
    const kept = present.get(key);
    present.delete(key);
    return kept ? update(kept, node) : node;
  });
  const focused = document.activeElement;
  const focusedPlace = before.findIndex((node) => node.contains(focused));
  const staying = new Set(wanted);
  for (const node of before) if (!staying.has(node)) node.remove();
  wanted.forEach((node, index) => {
    const occupant = parent.childNodes[index] ?? null;
    if (occupant !== node) parent.insertBefore(node, occupant);
  });
  if (focusedPlace >= 0 && focused !== document.activeElement) {
    focusNear(focused.isConnected ? focused : (wanted[focusedPlace] ?? wanted.at(-1) ?? parent));
  }
}

/** Focuses the node, or what can be used in it or nearest around it. The page does not move. */
function focusNear(node) {
  for (let around = node; around; around = around.parentElement) {
    if (!(around instanceof Element)) continue;
    for (const candidate of [around, ...around.querySelectorAll("a, button, summary, input")]) {
      candidate.focus({ preventScroll: true });
      if (document.activeElement === candidate) return;
    }
  }
}

function update(node, model) {
  if (node.isEqualNode(model)) return node;
  if (node instanceof Text) {
    node.data = model.data;
    return node;
  }
  for (const name of node.getAttributeNames()) {
    if (name !== "open" && !model.hasAttribute(name)) node.removeAttribute(name);
  }
  for (const { name, value } of model.attributes) {
    if (node.getAttribute(name) !== value) setAttribute(node, name, value);
  }
  show(node, ...model.childNodes);
  return node;
}
