// Follows the change stream. Its listener gets every change, or is told to load afresh.
// EventSource can't send a token, so the events are read from a fetch.

import { Problem, noAnswer, request } from "./api.js";
import { sleep } from "./pacing.js";
import { reportStream, reportTrouble } from "./status.js";

const RECONNECT = 2000;
// The server sends something every 15 seconds.
const LONGEST_SILENCE = 40_000;
// Behind a proxy that holds streams back, the page must still load.
const LONGEST_WAIT = 1500;

/** Calls `onLoad` once changes are being followed, and again whenever some were missed. */
export function follow(filter, { signal, onLoad, onChange }) {
  let watching;
  // A browser has six connections for a host, so a hidden tab gives its own back.
  function followIfVisible() {
    watching?.abort();
    watching = new AbortController();
    if (document.hidden) return;
    keepConnected(filter, AbortSignal.any([signal, watching.signal]), onLoad, onChange);
  }
  document.addEventListener("visibilitychange", followIfVisible, { signal });
  followIfVisible();
}

async function keepConnected(filter, signal, onLoad, onChange) {
  const impatience = setTimeout(() => signal.aborted || onLoad(), LONGEST_WAIT);
  let lastId = null;
  reportStream("connecting");
  while (!signal.aborted) {
    try {
      for await (const { event, id, data } of events(filter, lastId, signal)) {
        if (signal.aborted) break;
        if (event === "ready") {
          clearTimeout(impatience);
          reportStream("live");
          reportTrouble(follow, null);
        }
        if (event === "change") onChange(JSON.parse(data));
        if (event === "reset" || (event === "ready" && !lastId)) onLoad();
        lastId = id ?? lastId;
      }
    } catch (error) {
      if (!(error instanceof Problem)) throw error;
      if (signal.aborted) return;
      if (error.passing) reportTrouble(follow, error);
      else lastId = null;
    }
    if (!signal.aborted) reportStream("reconnecting");
    await sleep(RECONNECT, signal);
  }
}

async function* events(filter, lastId, signal) {
  const silence = new AbortController();
  const startWatchdog = () => setTimeout(() => silence.abort(), LONGEST_SILENCE);
  let watchdog = startWatchdog();
  try {
    const headers = lastId ? { "Last-Event-ID": lastId } : {};
    const response = await request(
      "changes",
      filter,
      AbortSignal.any([signal, silence.signal]),
      headers,
    );
    const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
    let unfinished = "";
    for (;;) {
      const { done, value } = await reader.read().catch(noAnswer);
      if (done) return;
      clearTimeout(watchdog);
      watchdog = startWatchdog();
      const blocks = (unfinished + value).split("\n\n");
      unfinished = blocks.pop();
      yield* blocks.map(fieldsOf);
    }
  } finally {
    clearTimeout(watchdog);
  }
}

function fieldsOf(block) {
  return Object.fromEntries(block.split("\n").map((line) => line.split(/: (.*)/s, 2)));
}
