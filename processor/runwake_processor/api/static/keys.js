// Shortcuts: "/" goes to the search box, and the arrows walk from there through the runs.

const STEPS = { ArrowDown: 1, ArrowUp: -1 };

export function onKey(event) {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  const stops = [...document.querySelectorAll("input[type=search], .runs .name a")];
  const place = stops.indexOf(event.target);
  let next;
  if (event.key === "/" && !event.target.matches("input, select")) next = stops[0];
  else if (place >= 0 && !event.defaultPrevented) next = stops[place + STEPS[event.key]];
  if (!next) return;
  event.preventDefault();
  next.focus();
}
