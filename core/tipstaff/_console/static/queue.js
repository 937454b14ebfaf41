// The cards of requests for approval: their countdowns, and their places on the page.
import { keepingFocus, main } from "./patch.js";

const TICK_MS = 100;
const READING_MS = 4000;
const SETTLED_FOLLOWED = 50;
const ARRIVING = { opacity: [0.3, 1], pointerEvents: ["none", "none"] };
const OPEN = "#queue > :not(.settled)";
const settledAt = new WeakMap();
let pointerY = 0;

const topOf = (node) => node?.getClientRects()[0]?.top;

// Cards in the queue never shrink, and the page scrolls so that the buttons near the pointer stay put.
export function holdingStill(change) {
  const card = main.querySelector(":is(#queue, #alone) > :hover");
  const anchor = card?.querySelector(":scope:not(.settled) form") ?? card;
  const forms = () => [...main.querySelectorAll(`${OPEN} form`)];
  const tops = new Map([anchor, ...forms()].map((node) => [node, topOf(node)]));
  const boxes = main.querySelectorAll("#queue > *, :is(#queue, #alone) .standing");
  const heights = [...boxes].map((box) => [box, box.getBoundingClientRect().height]);
  change();
  tick();
  for (const [box, height] of heights) box.style.minHeight = box.closest("#folded") ? "" : `${height}px`;
  const shift = anchor?.closest("#folded") ? 0 : topOf(anchor) - tops.get(anchor);
  if (shift) {
    document.body.style.minHeight = `${scrollY + innerHeight + shift}px`;
    scrollBy(0, shift);
  }
  // Buttons that are new to their place fade in, and take no click that was aimed at something else.
  for (const form of forms()) if (!(Math.abs(topOf(form) - tops.get(form)) < 4)) form.animate(ARRIVING, 500);
}

// Answered cards go below the open ones, once there was time to read them and nothing moves under the pointer.
export function foldAnswered() {
  const isAiming = main.querySelector(OPEN) && main.querySelector("#queue:hover");
  const due = [...main.querySelectorAll("#queue > .settled")].filter((card) => {
    if (!settledAt.has(card)) settledAt.set(card, performance.now());
    const { top, bottom } = card.getBoundingClientRect();
    return performance.now() - settledAt.get(card) > READING_MS && (!isAiming || bottom < 0 || top > pointerY);
  });
  if (!due.length) return;
  const folded = document.getElementById("folded");
  if (!isAiming) document.body.style.minHeight = "";
  // The keyboard goes on from the next open card.
  if (due.includes(document.activeElement)) main.querySelector(OPEN)?.focus({ preventScroll: true });
  // The latest to end is first, also where the pointer held an earlier one back.
  const earlier = (card) => [...folded.children].find((other) => settledAt.get(other) <= settledAt.get(card));
  holdingStill(() => keepingFocus(() => due.forEach((card) => folded.insertBefore(card, earlier(card)))));
  for (const card of [...folded.children].slice(SETTLED_FOLLOWED)) card.remove();
}

// Counts from when the page was asked for, and rounds down, so it never shows more time than there is.
export function startCountdowns(page, askedAt) {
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

// The server is told which cards the page holds, so that it goes on saying what becomes of them.
export function queueAddress() {
  const ids = [...main.querySelectorAll(".approval")].map((card) => card.id.replace("request-", ""));
  return document.getElementById("queue") && `/approvals?keep=${ids}`;
}

addEventListener("pointermove", (event) => (pointerY = event.clientY));
startCountdowns(main, 0);
setInterval(tick, TICK_MS);
addEventListener("resize", () => {
  for (const box of document.querySelectorAll("body, .approval, .standing")) box.style.minHeight = "";
});
