// The run list's filters. Each field is a parameter of the address, named as in the API.

import { current, go, linkWith } from "./address.js";
import { el, show } from "./dom.js";
import { TIMES, understood } from "./times.js";

const TYPING_PAUSE = 250;
const FIELDS = {
  namespace: ["Namespace", "any"],
  cause: ["Cause", "any"],
  since: ["Created since", "2h, today, 09:00"],
};
const MORE_FIELDS = {
  cluster: ["Cluster", "any"],
  engine: ["Engine", "any"],
  label: ["Labels", "team=ml,tier!=test"],
  pipeline: ["Pipeline", "any"],
  node: ["Node", "any"],
  image: ["Image", "name, tag or digest"],
  reason: ["Reason", "any"],
  schedule: ["Schedule", "its name"],
  until: ["Created before", "1d, 14:00"],
  active_since: ["Active since", "tuesday"],
  active_until: ["Active before", "wednesday"],
  name: ["Exact name", ""],
  owner: ["Owner's uid", ""],
  engine_run_id: ["Engine's run id", ""],
};
const DELETED = { "": "live or deleted", false: "still in the cluster", true: "deleted" };
const SUGGESTED = ["namespace", "cause", "cluster", "engine", "pipeline", "reason"];
const FOLDED = [...Object.keys(MORE_FIELDS), "deleted"];

export const FILTERS = ["search", "state", ...Object.keys(FIELDS), ...FOLDED];

function field([name, [label, placeholder]]) {
  const list = SUGGESTED.includes(name) && `known-${name}`;
  const input = el("input", { name, placeholder, list, autocomplete: "off", spellcheck: "false" });
  return el(
    "div.field",
    el("label", label, input),
    list && el("datalist", { id: list }),
    TIMES.includes(name) && understood(name),
  );
}

/** `onDown` hears when the reader steps from the search box to its results. */
export function filterForm(signal, onDown) {
  const placeholder = "Part of a name, the start of a uid, or the engine's run id";
  const search = el("input", { type: "search", name: "search", placeholder, autocomplete: "off" });
  const options = Object.entries(DELETED).map(([value, text]) => new Option(text, value));
  const more = el(
    "details",
    el("summary", "More filters"),
    el(
      "div.fields",
      Object.entries(MORE_FIELDS).map(field),
      el("label", "Object", el("select", { name: "deleted" }, options)),
    ),
  );
  const form = el(
    "form.filters",
    { role: "search" },
    el("div.fields", el("label.wide", "Search", search), Object.entries(FIELDS).map(field)),
    more,
  );
  const known = new Map(SUGGESTED.map((name) => [name, new Set()]));
  let typing;

  function apply({ name, value }) {
    clearTimeout(typing);
    if (!signal.aborted && value.trim() !== (current()[name] ?? ""))
      go(linkWith({ [name]: value.trim(), cursor: null }), name === "search" && name);
  }
  search.addEventListener("input", () => {
    clearTimeout(typing);
    typing = setTimeout(apply, TYPING_PAUSE, search);
  });
  search.addEventListener("keydown", (event) => {
    if (event.key !== "ArrowDown") return;
    event.preventDefault();
    apply(search);
    onDown();
  });
  form.addEventListener("change", (event) => apply(event.target));

  return {
    element: form,
    fill(parameters) {
      for (const input of form.elements) {
        const value = parameters[input.name] ?? "";
        if (input.value.trim() !== value) input.value = value;
      }
      more.open ||= FOLDED.some((name) => parameters[name]);
    },
    /** Offers the values that the runs seen so far have. */
    suggest(runs) {
      for (const [name, values] of known) {
        for (const run of runs) {
          const value = name === "cause" ? run.cause.reason : run[name];
          if (value) values.add(value);
        }
        show(
          form.querySelector(`#known-${name}`),
          [...values].sort().map((value) => el("option", { value })),
        );
      }
    },
  };
}
