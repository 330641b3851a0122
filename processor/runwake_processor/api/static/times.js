// Typed times. The processor reads them in the browser's zone, and the form shows the result.

import { get } from "./api.js";
import { el, show } from "./dom.js";
import { fullTime } from "./format.js";

export const TIMES = ["since", "until", "active_since", "active_until"];

/** Where a form shows what the time in its field `name` means. */
export const understood = (name) => el("small.understood", { "data-time": name });

/** The instants that an address's times mean now. */
export async function readTimes(parameters, form, signal) {
  const zone = Intl.DateTimeFormat().resolvedOptions().timeZone;
  const read = async (name) => {
    const note = form.querySelector(`[data-time=${name}]`) ?? el("span");
    const text = parameters[name];
    try {
      const time = text ? (await get("time", { text, zone }, signal)).time : null;
      show(note, time && fullTime(time));
      return [name, time];
    } catch (problem) {
      if (problem.status === 400) show(note, "not understood");
      throw problem;
    }
  };
  return Object.fromEntries(await Promise.all(TIMES.map(read)));
}
