// Keeps pages fresh and posts forms in place. The server renders and escapes all text; this only moves its nodes.
"use strict";

const REFRESH_MS = 800;
const TICK_MS = 100;
const SETTLED_FOLLOWED = 50;
const main = document.getElementById("main");
const notice = document.getElementById("notice");
const told = document.getElementById("told");
const asking = document.getElementById("asking");
let newestRequest = 0;
let changing;
const posting = new Set();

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
  // What a reviewer was told of their own answer stays until they give another.
  if (node.hasAttribute("data-reply")) return;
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

// A settled request keeps its place, or another would slide under the reviewer's pointer.
function patchQueue(queue, fresh) {
  const cards = new Map([...fresh.children].map((card) => [card.id, card]));
  for (const card of queue.children) {
    const next = cards.get(card.id);
    if (next && !(next.hasAttribute("data-unknown") && card.matches(".settled"))) patch(card, next);
    cards.delete(card.id);
  }
  queue.append(...cards.values());
}

// Cards never shrink, and where one grows, the page scrolls so that the buttons near the pointer stay put.
function holdingStill(change) {
  const anchor = main.querySelector(".approval:hover:not(.settled) form") ?? main.querySelector(".approval:hover");
  const top = () => anchor?.getClientRects()[0]?.top;
  const before = top();
  const boxes = main.querySelectorAll("[data-queue] .approval, .standing");
  const heights = [...boxes].map((box) => [box, box.getBoundingClientRect().height]);
  change();
  tick();
  for (const [box, height] of heights) box.style.minHeight = `${height}px`;
  const shift = top() - before;
  if (!shift) return;
  document.body.style.minHeight = `${scrollY + innerHeight + shift}px`;
  scrollBy(0, shift);
}

// Counts from when the page was asked for, and rounds down, so it never shows more time than there is.
function startCountdowns(page, askedAt) {
  for (const badge of page.querySelectorAll("[data-left]")) badge.dataset.until = askedAt + badge.dataset.left * 1000;
}

function tick() {
  for (const badge of main.querySelectorAll("[data-until]")) {
    const seconds = Math.max(0, badge.dataset.until - performance.now() - TICK_MS) / 1000;
    const [unit, size] = [["d", 86_400], ["h", 3600], ["min", 60]].find(([, size]) => seconds >= size) ?? ["s", 1];
    const text = `${Math.floor(seconds / size)} ${unit} left`;
    if (badge.textContent !== text) badge.textContent = text;
  }
}

// The server's page, with its complaint if it has one. `isNewest` is false once a later request has overtaken it.
async function fetchPage(url, options) {
  const request = ++newestRequest;
  const askedAt = performance.now();
  let response, page;
  try {
    response = await fetch(url, { ...options, signal: AbortSignal.timeout(10_000) });
    page = new DOMParser().parseFromString(await response.text(), "text/html");
  } catch {
    return { problem: "The console cannot be reached, so this page may be out of date." };
  }
  if (new URL(response.url).pathname === "/sign-in") {
    location.assign(response.url);
    return { problem: "You are signed out." };
  }
  // A card tells of its own trouble, whatever the status.
  if (!response.ok && !page.querySelector(".approval")) {
    return { problem: page.getElementById("error")?.textContent ?? `The console answered with HTTP ${response.status}.` };
  }
  startCountdowns(page, askedAt);
  return { page, isNewest: request === newestRequest };
}

// Says whether the server accepted the request.
async function load(url, options) {
  const { page, isNewest, problem } = await fetchPage(url, options);
  if (problem) {
    tell(problem, options ? "" : "stale");
    return false;
  }
  if (options || notice.dataset.kind === "stale") tell("");
  if (isNewest) {
    document.title = page.title;
    holdingStill(() => patchChildren(main, page.getElementById("main")));
  }
  return true;
}

// Whether it takes an answer or not, the server replies with the request's card as it now stands.
async function answer(card, url, options) {
  const { page, problem } = await fetchPage(url, options);
  const fresh = page?.getElementById(card.id);
  const words = problem ?? fresh.querySelector("[data-reply]").textContent;
  holdingStill(() => {
    if (fresh) patch(card, fresh);
    Object.assign(card.querySelector("[data-reply]"), { textContent: words, hidden: !words });
  });
  card.focus({ preventScroll: true });
}

// The server asks first, or says what it did, or gives a new page.
async function change(form, url, options) {
  const { page, problem } = await fetchPage(url, options);
  asking.close();
  tell(problem ?? "");
  if (problem) return;
  const [question, outcome] = ["confirm", "outcome"].map((id) => page.getElementById(id));
  if (!asking.contains(form)) changing = form;
  if (question) {
    asking.replaceChildren(question);
    return asking.showModal();
  }
  changing.reset();
  told.replaceChildren(outcome ?? "");
  if (outcome) await load(location.href);
  else patchChildren(main, page.getElementById("main"));
}

asking.addEventListener("click", (event) => {
  if (!event.target.closest("[data-cancel]")) return;
  event.preventDefault();
  asking.close();
});

document.addEventListener("submit", async (event) => {
  const form = event.target;
  const button = event.submitter;
  if (form.getAttribute("method") !== "post" || form.hasAttribute("data-plain")) return;
  event.preventDefault();
  const card = form.closest(".approval");
  if ((card && posting.has(form)) || (form.dataset.confirm && !confirm(form.dataset.confirm))) return;
  // A field named "action" hides the form's own property.
  const url = button?.getAttribute("formaction") ?? form.getAttribute("action");
  const options = { method: "POST", body: new URLSearchParams(new FormData(form, button)) };
  posting.add(form);
  try {
    if (card) await answer(card, url, options);
    else await change(form, url, options);
  } finally {
    posting.delete(form);
  }
});

// The server is told which cards the page holds, so that it goes on saying what becomes of them.
function ownAddress(queue) {
  if (!queue) return location.href;
  const ids = (cards) => [...queue.querySelectorAll(cards)].map((card) => card.id.replace("request-", ""));
  return `/approvals?keep=${[...ids(".approval:not(.settled)"), ...ids(".settled").slice(-SETTLED_FOLLOWED)]}`;
}

async function keepFresh() {
  const queue = main.querySelector("[data-queue]");
  // A hidden page of approvals goes on, so that its tab can show how many are waiting.
  if (!posting.size && (!document.hidden || queue)) await load(ownAddress(queue));
  setTimeout(keepFresh, REFRESH_MS);
}

if (main.hasAttribute("data-live")) {
  startCountdowns(main, 0);
  setInterval(tick, TICK_MS);
  setTimeout(keepFresh, REFRESH_MS);
  addEventListener("resize", () => {
    for (const box of document.querySelectorAll("[style]")) box.style.minHeight = "";
  });
}
