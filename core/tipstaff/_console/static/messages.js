// The bar at the foot of the page: what was done, what failed, and whether the page is out of date.
import { main } from "./patch.js";

const [bar, notice, told] = ["messages", "notice", "told"].map((id) => document.getElementById(id));
const lines = new Map();
let lastFocused = main;

export const signInAddress = () => `/sign-in?${new URLSearchParams({ next: location.pathname + location.search })}`;

function make(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

const dismissal = () => make("button", { className: "dismiss", ariaLabel: "Dismiss" });

// What goes from the bar hands the focus back to the page.
function remove(node) {
  if (node?.contains(document.activeElement)) (lastFocused.isConnected ? lastFocused : main).focus({ preventScroll: true });
  node?.remove();
}

// Each source, such as a form, has its own line, so that no news of one wipes another's. No words remove the line.
export function warn(source, words, { kind = "failed", isSignedOut = false } = {}) {
  const old = lines.get(source);
  if (old?.isConnected && old.firstChild.firstChild.data === words) return;
  remove(old);
  lines.delete(source);
  if (!words) return;
  const link = isSignedOut ? [" ", make("a", { href: signInAddress() }, "Sign in again")] : [];
  const line = make("div", { className: kind }, make("p", {}, words, ...link), kind === "stale" ? "" : dismissal());
  lines.set(source, notice.appendChild(line));
}

export function tell(outcome) {
  remove(told.firstChild);
  told.append(outcome);
  outcome.append(dismissal());
}

bar.addEventListener("click", ({ target }) => target.matches(".dismiss") && remove(target.parentElement));
main.addEventListener("focusin", ({ target }) => (lastFocused = target));
// A control that takes the focus is scrolled clear of the bar.
new ResizeObserver(() => (document.documentElement.style.scrollPaddingBottom = `${bar.offsetHeight + 8}px`)).observe(bar);
