// A long name is cut where it is like its neighbours', so that what tells it apart stays in view.

import { el } from "./dom.js";
import { joined } from "./format.js";

export function taskName(task, neighbours) {
  const others = neighbours.filter((other) => other !== task);
  const namesakes = others.filter((other) => other.name === task.name);
  const [alike, own] = split(
    task.name,
    others.map((other) => other.name),
  );
  const group = task.group ? ` ${task.group}` : "";
  const [alikeGroup, ownGroup] = namesakes.length
    ? split(
        group,
        namesakes.map((other) => ` ${other.group}`),
      )
    : [group, ""];
  return el(
    "span.name",
    { title: joined(task.name, task.group) },
    alike && el("span.alike", { style: `--letters:${alike.length}` }, alike),
    own && el("span", own),
    alikeGroup && el("span.alike.group.faint", alikeGroup),
    ownGroup && el("span.faint", ownGroup),
  );
}

/** The longest start that `text` shares with another, and the rest from the start of a word. */
function split(text, others) {
  const length = Math.max(0, ...others.map((other) => sharedLength(text, other)));
  if (length === text.length && others.includes(text)) return [text, ""];
  const alike = text.slice(0, length).replace(/[\p{L}\p{N}\p{Cs}]{0,8}$/u, "");
  return [alike, text.slice(alike.length)];
}

function sharedLength(one, other) {
  let length = 0;
  while (length < one.length && one[length] === other[length]) length++;
  return length;
}
