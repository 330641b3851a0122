// However many changes ask for a refresh, one runs at a time, and a slow one runs less often.

import { Problem } from "./api.js";
import { reportTrouble } from "./status.js";

const RETRY = 2000;
const REST_PER_WORK = 2;

/** Ends early if the signal aborts. */
export function sleep(milliseconds, signal) {
  return new Promise((resolve) => {
    const wake = () => {
      clearTimeout(timer);
      signal.removeEventListener("abort", wake);
      resolve();
    };
    const timer = setTimeout(wake, signal.aborted ? 0 : milliseconds);
    signal.addEventListener("abort", wake);
  });
}

/**
 * Returns a function that asks for `job` to run: at once if it is idle, else once more after a
 * `rest`. A visible page also asks `every` so often. A passing problem is retried.
 */
export function paced(job, { signal, rest, every, onProblem }) {
  let asked = false;
  let busy = false;

  async function attempt() {
    try {
      await job();
      reportTrouble(job, null);
    } catch (error) {
      if (signal.aborted) return;
      if (!(error instanceof Problem)) return reportError(error);
      onProblem?.(error);
      reportTrouble(job, error.passing ? error : null);
      if (!error.passing) return;
      asked = true;
      await sleep(RETRY, signal);
    }
  }

  async function ask() {
    asked = true;
    if (busy) return;
    busy = true;
    while (asked && !signal.aborted) {
      asked = false;
      const began = performance.now();
      await attempt();
      const work = Math.min(performance.now() - began, 5 * rest);
      await sleep(Math.max(rest, REST_PER_WORK * work), signal);
    }
    busy = false;
  }

  const timer = every && setInterval(() => document.hidden || ask(), every);
  signal.addEventListener("abort", () => {
    clearInterval(timer);
    reportTrouble(job, null);
  });
  return ask;
}
