// The cards of requests for approval: their countdowns, and their places on the page.
import { main } from "./patch.js";

const TICK_MS = 100;
const SETTLED_FOLLOWED = 50;

// Cards never shrink, and where one grows, the page scrolls so that the buttons near the pointer stay put.
export function holdingStill(change) {
  const anchor = main.querySelector(".approval:hover:not(.settled) form") ?? main.querySelector(".approval:hover");
  const top = () => anchor?.getClientRects()[0]?.top;
  const before = top();
  const boxes = main.querySelectorAll("#queue .approval, .standing");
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
  const queue = document.getElementById("queue");
  const ids = (cards) => [...queue.querySelectorAll(cards)].map((card) => card.id.replace("request-", ""));
  return queue && `/approvals?keep=${[...ids(".approval:not(.settled)"), ...ids(".settled").slice(-SETTLED_FOLLOWED)]}`;
}

startCountdowns(main, 0);
setInterval(tick, TICK_MS);
addEventListener("resize", () => {
  for (const box of document.querySelectorAll("body, .approval, .standing")) box.style.minHeight = "";
});
