// Fetches pages, keeps a live one fresh, and filters as you type.
import { signInAddress, warn } from "./messages.js";
import { keepingFocus, main, patchChildren } from "./patch.js";
import { foldAnswered, holdingStill, queueAddress, startCountdowns } from "./queue.js";
import { setTabStops } from "./segments.js";

const REFRESH_MS = 800;
const TYPING_MS = 150;
const TIMEOUT_MS = 10_000;
export const posting = new Set();
let shownAt = 0;
let typing;
// Whether the newest step in the history is a filter that is still being typed.
let isDraft = false;

// Gives the page, or a problem. `isRefused` means that the console is known not to have acted.
export async function fetchPage(url, options) {
  const [askedAt, wasOnline] = [performance.now(), navigator.onLine];
  let response, page;
  try {
    response = await fetch(url, { ...options, signal: AbortSignal.timeout(TIMEOUT_MS) });
    page = new DOMParser().parseFromString(await response.text(), "text/html");
  } catch (error) {
    if (error.name === "TimeoutError") return { problem: "The console did not answer in time." };
    return { problem: `The console cannot be reached${wasOnline ? "" : ", as you were offline"}.`, isRefused: !wasOnline };
  }
  if (new URL(response.url).pathname === "/sign-in") {
    return { problem: "You are signed out.", isRefused: true, isSignedOut: true };
  }
  const error = page.getElementById("error");
  // A proxy's own page has no `main`. A card tells of its own trouble, whatever the status.
  if (!page.getElementById("main") || (!response.ok && (error || !page.querySelector(".approval")))) {
    const problem = error?.textContent ?? `The answer was HTTP ${response.status}, with no page of the console's.`;
    return { problem, isRefused: response.status >= 400 && response.status < 500 };
  }
  startCountdowns(page, askedAt);
  return { page, askedAt };
}

// An answer that a later one has overtaken is dropped.
export function update(change, askedAt = performance.now()) {
  if (askedAt < shownAt) return;
  shownAt = askedAt;
  holdingStill(() => keepingFocus(() => (change(), setTabStops())));
}

function setOutdated(problem, isSignedOut) {
  const since = new Date(performance.timeOrigin + shownAt).toISOString().slice(11, 19);
  main.classList.toggle("outdated", Boolean(problem));
  warn(main, problem && `${problem} This page is out of date: it is from ${since} UTC.`, { kind: "stale", isSignedOut });
}

export function show(page, askedAt) {
  update(() => {
    setOutdated("");
    document.title = page.title;
    patchChildren(main, page.getElementById("main"));
  }, askedAt);
}

export async function refresh() {
  const address = location.href;
  const { page, askedAt, problem, isSignedOut } = await fetchPage(queueAddress() ?? address);
  if (address !== location.href) return {};
  if (page) show(page, askedAt);
  else setOutdated(problem, isSignedOut);
  return { isSignedOut };
}

async function keepFresh() {
  try {
    // A hidden page of approvals goes on, so that its tab can show how many are waiting.
    if (posting.size || (document.hidden && !queueAddress())) return;
    const { isSignedOut } = await refresh();
    foldAnswered();
    // Leaving would wipe the news that an action failed.
    const hasNews = posting.size || document.querySelector("#notice .failed, [data-reply]:not([hidden]), dialog[open]");
    if (isSignedOut && !hasNews) location.assign(signInAddress());
  } finally {
    setTimeout(keepFresh, REFRESH_MS);
  }
}

// One change is one step in the history, however many keystrokes it takes.
function filter(form) {
  typing = clearTimeout(typing);
  const query = String(new URLSearchParams([...new FormData(form)].filter(([, value]) => value)));
  const address = (form.getAttribute("action") ?? location.pathname) + (query && `?${query}`);
  if (address !== location.pathname + location.search) {
    history[isDraft ? "replaceState" : "pushState"](null, "", address);
    isDraft = true;
  }
  refresh();
}

function settle(form, isDue = typing) {
  if (isDue) filter(form);
  isDraft = false;
}

addEventListener("input", ({ target }) => {
  if (!target.form?.hasAttribute("data-filter")) return;
  if (target.matches("select")) return settle(target.form, true);
  clearTimeout(typing);
  typing = setTimeout(filter, TYPING_MS, target.form);
});
// Not `change`, which a date fires for each digit of its year.
addEventListener("focusout", ({ target: { form } }) => form?.hasAttribute("data-filter") && settle(form));
addEventListener("popstate", async () => {
  [typing, isDraft] = [clearTimeout(typing), false];
  await refresh();
  if (!typing && !isDraft) main.querySelector("[data-filter]")?.reset();
});
addEventListener("submit", (event) => {
  if (!event.target.hasAttribute("data-filter") || event.submitter?.matches("[formaction], [name]")) return;
  event.preventDefault();
  settle(event.target, true);
});
// On a slow line, a person can type before this script arrives.
const isEdited = (field) => field.value !== (field.defaultValue ?? (field.querySelector("[selected]") ?? field[0]).value);
const edited = [...main.querySelectorAll("[data-filter] :is(input, select)")].find(isEdited);
if (edited) filter(edited.form);
for (const type of ["online", "focus"]) addEventListener(type, () => main.matches(".outdated") && refresh());
if (main.hasAttribute("data-live")) setTimeout(keepFresh, REFRESH_MS);
