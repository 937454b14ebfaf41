// Posts forms in place. The server asks first, or says what it did, or gives a new page.
import { fetchPage, posting, refresh, show, update } from "./console.js";
import { tell, warn } from "./messages.js";
import { patch } from "./patch.js";
import { once } from "./repeats.js";

const SLOW_MS = 1500;
const asking = document.getElementById("asking");
let lastQuestion = Promise.resolve();

// A field named "action" hides the form's own property.
const addressOf = (form, button) => button?.getAttribute("formaction") ?? form.getAttribute("action");
const fieldsOf = (form, button) => new URLSearchParams(new FormData(form, button));

async function post(url, body) {
  const sent = `${url} ${body}`;
  if (posting.has(sent)) return {};
  posting.add(sent);
  const reply = await fetchPage(url, { method: "POST", body });
  posting.delete(sent);
  return reply;
}

function failure(what, { problem, isRefused }) {
  if (isRefused) return `${what} failed. ${problem}`;
  return `${what} may have failed: its result is unknown. ${problem} Check before you rely on it.`;
}

// Whether it takes an answer or not, the server replies with the request's card as it now stands.
async function answer(card, url, body) {
  const reply = await post(url, body);
  if (!reply.page && !reply.problem) return;
  const fresh = reply.page?.getElementById(card.id);
  const words = fresh ? fresh.querySelector("[data-reply]").textContent : failure("Your answer", reply);
  update(() => {
    if (fresh) patch(card, fresh);
    Object.assign(card.querySelector("[data-reply]"), { textContent: words, hidden: !words });
  });
  card.focus({ preventScroll: true });
}

// Gives the server's question, if it has one.
async function change(form, name, url, body) {
  const slow = setTimeout(warn, SLOW_MS, form, `“${name}” has had no answer yet.`, { kind: "stale" });
  const reply = await post(url, body);
  clearTimeout(slow);
  const [question, outcome] = ["confirm", "outcome"].map((id) => reply.page?.getElementById(id));
  if (reply.problem) {
    warn(form, failure(`“${name}”`, reply), reply);
    if (!reply.isSignedOut) await refresh();
  } else if (reply.page) {
    warn(form, "");
    if (question) return question;
    if (outcome || form.hasAttribute("data-reset")) form.reset();
    if (!outcome) {
      const news = reply.page.querySelector("[autofocus]");
      show(reply.page);
      return news?.focus();
    }
    tell(outcome);
    await refresh();
  }
}

// Questions take turns, so that a second action's does not replace the first's.
function isAgreed(question) {
  const ask = (resolve) => {
    asking.replaceChildren(question);
    asking.returnValue = "";
    asking.addEventListener("close", () => resolve(asking.returnValue === "yes"), { once: true });
    asking.showModal();
  };
  return (lastQuestion = lastQuestion.then(() => new Promise(ask)));
}

asking.addEventListener("click", (event) => {
  const choice = event.target.closest(".choices > *");
  if (!choice) return;
  event.preventDefault();
  once(() => asking.close(choice.matches("button") ? "yes" : ""));
});

addEventListener("submit", async (event) => {
  const { target: form, submitter: button } = event;
  if (form.getAttribute("method") !== "post" || form.hasAttribute("data-plain")) return;
  event.preventDefault();
  const [card, url, body] = [form.closest(".approval"), addressOf(form, button), fieldsOf(form, button)];
  if (card) return once(() => answer(card, url, body));
  const name = [form.ariaLabel, button?.ariaLabel ?? button?.textContent.trim()].filter(Boolean).join(": ") || "That";
  let question = await once(() => change(form, name, url, body));
  while (question && (await isAgreed(question))) {
    question = await once(() => change(form, name, addressOf(question), fieldsOf(question)));
  }
});
