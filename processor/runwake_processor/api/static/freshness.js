// Keeps asking whether the record is current: to the change stream, an outage is only a quiet day.

import { get } from "./api.js";
import { paced } from "./pacing.js";
import { reportRecord } from "./status.js";

const EVERY = 2000;
const PATIENCE = 10_000;

/** `place` is a cluster and a namespace, either of which may be missing. */
export function watchFreshness(place, signal, onStatus) {
  async function load() {
    const status = await get("status", place, signal, PATIENCE);
    reportRecord(status);
    onStatus?.(status);
  }
  // A refusal raises no banner, but what was known before no longer holds.
  const onProblem = (problem) => problem.passing || reportRecord(null);
  const refresh = paced(load, { signal, rest: 500, every: EVERY, onProblem });
  function onReturn() {
    if (document.hidden) return;
    reportRecord(null);
    refresh();
  }
  document.addEventListener("visibilitychange", onReturn, { signal });
  refresh();
}
