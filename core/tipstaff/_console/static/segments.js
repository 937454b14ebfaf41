// A group of settings is one tab stop. The arrow keys move within it, and change nothing.
const choices = (group) => [...group.querySelectorAll("a[href], button:enabled")];

export function setTabStops(groups = document.querySelectorAll(".segments")) {
  for (const all of [...groups].map(choices)) {
    const stop =
      all.find((choice) => choice === document.activeElement) ??
      all.find((choice) => choice.matches("[aria-pressed='true'], [aria-current]")) ??
      all[0];
    for (const choice of all) choice.tabIndex = choice === stop ? 0 : -1;
  }
}

addEventListener("keydown", (event) => {
  const group = event.target.closest(".segments");
  if (!group || event.altKey || event.ctrlKey || event.metaKey) return;
  const all = choices(group);
  const at = all.indexOf(event.target);
  const to = { ArrowLeft: at - 1, ArrowUp: at - 1, ArrowRight: at + 1, ArrowDown: at + 1, Home: 0, End: -1 }[event.key];
  if (at < 0 || to === undefined) return;
  event.preventDefault();
  all.at(to % all.length).focus();
});
for (const type of ["focusin", "focusout"]) {
  addEventListener(type, ({ target }) => target.closest?.(".segments") && setTabStops([target.closest(".segments")]));
}
setTabStops();
