// The findings above the run list: all that match its filters, a page at a time.

import { linkTo } from "./address.js";
import { get } from "./api.js";
import { el, show } from "./dom.js";
import { findingsPanel } from "./findings.js";
import { number } from "./format.js";
import { pageButton } from "./parts.js";

const PAGE_SIZE = 100;

export class ListFindings {
  #cursors = [null];
  #next = null;
  #turned = false;

  /** `onTurn` hears when the reader wants another page. */
  constructor(element, signal, onTurn) {
    [this.element, this.signal] = [element, signal];
    const onClick = ({ target }) => {
      if (target.name === "next" && this.#next) this.#cursors.push(this.#next);
      else if (target.name === "previous" && this.#cursors.length > 1) this.#cursors.pop();
      else return;
      this.#next = null;
      this.#turned = true;
      onTurn();
    };
    element.addEventListener("click", onClick, { signal });
  }

  async load(filter) {
    const cursor = this.#cursors.at(-1);
    const page = await get("findings", { ...filter, cursor, limit: PAGE_SIZE }, this.signal);
    const isFiltered = Object.entries(filter).some(([name, value]) => value && name !== "top");
    const all = isFiltered ? await get("findings", { limit: 1 }, this.signal) : page;
    if (cursor !== this.#cursors.at(-1)) return;
    if (cursor && !page.items.length) {
      this.#cursors.pop();
      return this.load(filter);
    }
    this.#next = page.next;
    const outside = all.total - page.total;
    const panel = findingsPanel(page.items, page.total, {
      severalClusters: page.observations.length > 1,
      aside:
        outside > 0 && el("a", { href: linkTo({}) }, `${number(outside)} more outside the filters`),
      onward: (cursor || page.next) && this.#pager(page),
    });
    show(this.element, panel);
    if (this.#turned) this.element.scrollIntoView();
    this.#turned = false;
  }

  #pager({ total, next }) {
    const place = this.#cursors.length;
    return el(
      "nav.pager",
      { "aria-label": "Pages of findings" },
      pageButton("previous", "Previous findings", place > 1),
      el("span.faint", `Page ${place} of ${Math.max(place, Math.ceil(total / PAGE_SIZE))}`),
      pageButton("next", "Next findings", next),
    );
  }
}
