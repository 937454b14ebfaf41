// Keeps pages fresh and posts forms in place. The server renders and escapes all text; this only moves its nodes.
"use strict";

const REFRESH_MS = 800;
const main = document.getElementById("main");
const notice = document.getElementById("notice");
let newestRequest = 0;
let posting = false;

function tell(text, kind = "") {
  notice.textContent = text;
  notice.hidden = !text;
  notice.dataset.kind = kind;
}

// Changes only what differs, so that focus, selections and half-typed text survive.
function patch(node, fresh) {
  if (node.nodeType !== Node.ELEMENT_NODE) {
    if (node.nodeValue !== fresh.nodeValue) node.nodeValue = fresh.nodeValue;
    return;
  }
  for (const name of node.getAttributeNames()) if (!fresh.hasAttribute(name)) node.removeAttribute(name);
  for (const { name, value } of fresh.attributes) if (node.getAttribute(name) !== value) node.setAttribute(name, value);
  (node.hasAttribute("data-queue") ? patchQueue : patchChildren)(node, fresh);
}

function patchChildren(parent, fresh) {
  const key = (node) => `${node.nodeName}#${node.getAttribute?.("id") ?? ""}`;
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
  const focused = document.activeElement;
  wanted.forEach((node, index) => {
    if (parent.childNodes[index] !== node) parent.insertBefore(node, parent.childNodes[index] ?? null);
  });
  if (focused !== document.activeElement) focused.focus({ preventScroll: true });
}

// A request that someone else settles keeps its place, or another would slide under the reviewer's pointer.
function patchQueue(queue, fresh) {
  const waiting = new Map([...fresh.children].map((card) => [card.id, card]));
  for (const card of queue.children) {
    if (waiting.has(card.id)) patch(card, waiting.get(card.id));
    else if (!card.classList.contains("settled")) settle(card, "No longer waiting");
    waiting.delete(card.id);
  }
  queue.append(...waiting.values());
}

function settle(card, words) {
  card.classList.add("settled");
  const state = card.querySelector("[data-state]");
  state.textContent = words;
  state.className = "badge";
  for (const control of card.querySelectorAll("button, input")) control.disabled = true;
}

// Says whether the server accepted the request. An answer that a newer request has overtaken is not shown.
async function load(url, options) {
  const request = ++newestRequest;
  let response, page;
  try {
    response = await fetch(url, { ...options, signal: AbortSignal.timeout(10_000) });
    page = new DOMParser().parseFromString(await response.text(), "text/html");
  } catch {
    tell("The console cannot be reached, so this page may be out of date.", options ? "" : "stale");
    return false;
  }
  if (new URL(response.url).pathname === "/sign-in") {
    location.assign("/sign-in");
    return false;
  }
  if (!response.ok) {
    tell(page.getElementById("error")?.textContent ?? `The console answered with HTTP ${response.status}.`, options ? "" : "stale");
    return false;
  }
  if (options || notice.dataset.kind === "stale") tell("");
  if (request === newestRequest) {
    document.title = page.title;
    patchChildren(main, page.getElementById("main"));
  }
  return true;
}

document.addEventListener("submit", async (event) => {
  const form = event.target;
  const button = event.submitter;
  if (form.getAttribute("method") !== "post" || form.hasAttribute("data-plain")) return;
  event.preventDefault();
  if (form.dataset.confirm && !confirm(form.dataset.confirm)) return;
  // A field named "action" hides the form's own property.
  const url = button?.getAttribute("formaction") ?? form.getAttribute("action");
  const body = new URLSearchParams(new FormData(form, button));
  const card = form.closest(".approval");
  posting = true;
  const accepted = await load(url, { method: "POST", body });
  posting = false;
  if (accepted && card) {
    settle(card, button.dataset.done);
    card.focus({ preventScroll: true });
  } else if (accepted) {
    form.reset();
  }
});

async function keepFresh() {
  // A hidden page of approvals goes on, so that its tab can show how many are waiting.
  if (!posting && (!document.hidden || main.querySelector("[data-queue]"))) await load(location.href);
  setTimeout(keepFresh, REFRESH_MS);
}

if (main.hasAttribute("data-live")) setTimeout(keepFresh, REFRESH_MS);
