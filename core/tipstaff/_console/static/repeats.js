// A double click or a held key acts once, whatever has come under the pointer or the focus since its first half.
const SETTLE_MS = 1000;
const NEAR_PX = 24;
const hint = document.getElementById("repeated");
let click, latest, settledScroll;
// The click that began an action, until the person moves on or has had time to see the result.
let guarded;

const isNear = (event) => Math.hypot(event.clientX - guarded.clientX, event.clientY - guarded.clientY) < NEAR_PX;
const hasScrolled = () => Math.abs(scrollY - settledScroll) >= NEAR_PX;
// A click that a key made has no count.
const isRepeat = (event) => guarded && (guarded.detail ? event.detail && isNear(event) && !hasScrolled() : !event.detail);

export async function once(action) {
  const own = Symbol();
  [guarded, latest, settledScroll] = [click, own, NaN];
  try {
    return await action();
  } finally {
    if (latest === own) settledScroll = scrollY;
    setTimeout(() => latest === own && (guarded = null), SETTLE_MS);
  }
}

const watch = (type, listener) => addEventListener(type, listener, { capture: true });

watch("mousedown", (event) => isRepeat(event) && event.preventDefault());
watch("click", (event) => {
  if (!isRepeat(event)) {
    click = event;
    hint.hidden = true;
    return;
  }
  event.preventDefault();
  event.stopPropagation();
  if (event.target.closest("button, a")) hint.hidden = false;
});
watch("pointermove", (event) => guarded?.detail && !isNear(event) && (guarded = null));
watch("input", () => (guarded = null));
watch("keydown", (event) => {
  if (event.key === "Enter" && event.repeat && !event.target.matches("textarea")) event.preventDefault();
  if (event.key !== "Enter" && event.key !== " ") guarded = null;
});
