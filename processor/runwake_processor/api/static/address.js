// The address bar holds all that the page shows, so every view has a link and Back works.
// It uses only the query, so the page also works under a path prefix.

let onChange;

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
  onChange();
}

/** A view calls this once it has its content, which is too late for the browser's own attempt. */
export function restoreScroll() {
  if (history.state?.scroll) scrollTo(0, history.state.scroll);
}

export function followAddress(listener) {
  onChange = listener;
  addEventListener("popstate", listener);
  document.addEventListener("click", (event) => {
    const link = event.target.closest("a[href^='?']");
    if (!link || event.ctrlKey || event.metaKey || event.shiftKey || event.altKey) return;
    event.preventDefault();
    go(link.getAttribute("href"));
  });
}
