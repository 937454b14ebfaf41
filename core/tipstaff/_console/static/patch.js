// Brings a page up to date in place. The server renders and escapes all text; this only moves its nodes.
export const main = document.getElementById("main");

const CONTROLS = ":is(a[href], button, input, select, textarea, summary):not(:disabled, [tabindex='-1'])";

// Changes only what differs, so that the focus, selections and half-typed text survive.
export function patch(node, fresh) {
  if (node.nodeType !== Node.ELEMENT_NODE) {
    if (node.nodeValue !== fresh.nodeValue) node.nodeValue = fresh.nodeValue;
    return;
  }
  // What a reviewer was told of their own answer stays until they give another. A form's nonce stays for a retry.
  if (node.matches("[data-reply], [data-fixed]")) return;
  if (node.matches("details")) fresh.open = node.open;
  for (const name of node.getAttributeNames()) if (!fresh.hasAttribute(name)) node.removeAttribute(name);
  for (const { name, value } of fresh.attributes) if (node.getAttribute(name) !== value) node.setAttribute(name, value);
  (node.hasAttribute("data-keep") ? patchKept : patchChildren)(node, fresh);
}

export function patchChildren(parent, fresh) {
  const key = (node) => [node.nodeName, ...["id", "name"].map((name) => node.getAttribute?.(name))].join();
  const spare = new Map();
  for (const node of parent.childNodes) {
    if (!spare.has(key(node))) spare.set(key(node), []);
    spare.get(key(node)).push(node);
  }
  const wanted = [...fresh.childNodes].map((next) => {
    const node = spare.get(key(next))?.shift();
    if (node) patch(node, next);
    return node ?? next;
  });
  for (const nodes of spare.values()) for (const node of nodes) node.remove();
  wanted.forEach((node, index) => {
    if (parent.childNodes[index] !== node) parent.insertBefore(node, parent.childNodes[index] ?? null);
  });
}

// These children stay, wherever they have been moved to, and new ones go last.
function patchKept(parent, fresh) {
  for (const next of [...fresh.children]) {
    const child = document.getElementById(next.id);
    if (!child) parent.append(next);
    else if (!(next.hasAttribute("data-unknown") && child.matches(".settled"))) patch(child, next);
  }
}

// If the focused control goes away, the nearest one takes the focus. In a card, that is the card itself.
export function keepingFocus(change) {
  const focused = document.activeElement;
  if (!main.contains(focused)) return change();
  const [card, words, near] = [focused.closest("article"), focused.textContent, []];
  for (let node = focused; node !== main; node = node.parentElement) {
    const siblings = [...node.parentElement.children];
    const place = siblings.indexOf(node);
    near.push(...siblings.slice(place), ...siblings.slice(0, place).reverse());
  }
  change();
  const takes = (node) => (node?.focus({ preventScroll: true }), node === document.activeElement && !node.disabled);
  if ([focused, document.getElementById(focused.id), card].some(takes)) return;
  for (const node of near) {
    const controls = node.matches(CONTROLS) ? [node] : [...node.querySelectorAll(CONTROLS)];
    if ([...controls.filter((control) => control.textContent === words), ...controls].some(takes)) return;
  }
  takes(main);
}
