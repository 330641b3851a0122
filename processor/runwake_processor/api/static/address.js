// The address bar holds all that the page shows, so every view has a link and Back works.
// It uses only the query, so the page also works under a path prefix.

// Browsers refuse a history that is rewritten at every step of a scroll.
const SCROLL_PAUSE = 200;

let onChange;
let keptPlace;
let noting;

export const current = () => Object.fromEntries(new URLSearchParams(location.search));

/** A link with the parameters that have a value. */
export function linkTo(parameters) {
  return `?${new URLSearchParams(Object.entries(parameters).filter(([, value]) => value))}`;
}

export const linkWith = (changes) => linkTo({ ...current(), ...changes });

export const runLink = (uid, cluster, task) => linkTo({ run: uid, cluster, task });

/** Steps in a row with the same `gesture`, such as typing, make one entry in the history. */
export function go(link, gesture = null) {
  if (link === (location.search || "?")) return;
  const url = link === "?" ? location.pathname : link;
  if (gesture && history.state?.gesture === gesture) {
    history.replaceState({ gesture }, "", url);
  } else {
    history.replaceState({ scroll: scrollY }, "");
    history.pushState({ gesture }, "", url);
  }
  arrive();
}

function arrive() {
  clearTimeout(noting);
  keptPlace = history.state?.scroll;
  onChange();
}

function notePlace() {
  history.replaceState({ ...history.state, scroll: scrollY }, "");
}

/**
 * After Back or a reload, returns to where the reader was, and says whether it did. A view calls
 * this as its content first comes, which is too late for the browser's own attempt.
 */
export function restoreScroll() {
  if (keptPlace === undefined) return false;
  scrollTo(0, keptPlace);
  return true;
}

/** Calls `listener` now, and whenever the address changes. */
export function followAddress(listener) {
  onChange = listener;
  history.scrollRestoration = "manual";
  addEventListener("popstate", arrive);
  addEventListener("beforeunload", notePlace);
  addEventListener("scroll", () => {
    clearTimeout(noting);
    noting = setTimeout(notePlace, SCROLL_PAUSE);
  });
  document.addEventListener("click", (event) => {
    const link = event.target.closest("a[href^='?']");
    if (!link || event.ctrlKey || event.metaKey || event.shiftKey || event.altKey) return;
    event.preventDefault();
    go(link.getAttribute("href"));
  });
  arrive();
}
