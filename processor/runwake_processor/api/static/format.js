// Times, spans and numbers as text. Times are in the browser's zone.

const SECONDS = { d: 86400, h: 3600, m: 60, s: 1 };
const two = (number) => String(number).padStart(2, "0");

/** Milliseconds since the epoch, or null for a time that the API left null. */
export const instant = (time) => (time ? Date.parse(time) : null);

export const words = (name) => name?.replaceAll("_", " ");

export const number = new Intl.NumberFormat("en").format;

export const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;

export const joined = (...parts) => parts.filter(Boolean).join(" · ");

export const sum = (counts) => Object.values(counts).reduce((total, count) => total + count, 0);

/** The largest units of a length of time, as in "2h 5m". */
export function span(milliseconds, units = 2) {
  let left = Math.max(0, Math.round(milliseconds / 1000));
  const parts = [];
  for (const [unit, size] of Object.entries(SECONDS)) {
    if (parts.length || left >= size) parts.push(`${Math.floor(left / size)}${unit}`);
    left %= size;
  }
  const shown = parts.slice(0, units).filter((part) => !part.startsWith("0"));
  return shown.join(" ") || "0s";
}

export const ago = (time) => `${span(Date.now() - instant(time), 1)} ago`;

const dayOf = (date) => `${date.getFullYear()}-${two(date.getMonth() + 1)}-${two(date.getDate())}`;
const timeOf = (date) => [date.getHours(), date.getMinutes(), date.getSeconds()].map(two).join(":");

/** The date is left out if it is today's. */
export function clock(time) {
  const date = new Date(time);
  return dayOf(date) === dayOf(new Date()) ? timeOf(date) : `${dayOf(date)} ${timeOf(date)}`;
}

export function fullTime(time) {
  const date = new Date(time);
  return `${dayOf(date)} ${timeOf(date)} ${zone(date)}`;
}

export function zone(date = new Date()) {
  const parts = new Intl.DateTimeFormat("en", { timeZoneName: "short" }).formatToParts(date);
  return parts.find((part) => part.type === "timeZoneName").value;
}

export const isLive = ({ state }) => ["pending", "running", "suspended"].includes(state);

/** For how long a task or pod has run. Empty where its start or its end is unknown. */
export function duration(subject) {
  const end = instant(subject.finished_at) ?? (isLive(subject) ? Date.now() : null);
  return subject.started_at && end ? span(end - instant(subject.started_at)) : "";
}

export const runDuration = ({ duration_seconds: seconds }) =>
  seconds === null ? "" : span(seconds * 1000);

export function blockage({ cause, detail }) {
  return detail ? `${words(cause)} (${detail})` : words(cause);
}

/** A reason, unless it only repeats the state. */
export const reasonOf = ({ reason }) => (reason === "completed" ? null : words(reason));

const roughly = new Intl.NumberFormat("en", { maximumSignificantDigits: 3 }).format;
const IN_BYTES = ["memory", "ephemeral-storage"];

export const hoursOf = (resource, hours) =>
  IN_BYTES.includes(resource)
    ? `${roughly(hours / 2 ** 30)} GiB·h ${resource}`
    : `${roughly(hours)} h ${resource}`;

/** One line for each resource. */
export const hourLines = (hours) => Object.entries(hours).map((entry) => hoursOf(...entry));

/** A task's attempts, without those that came after its success. */
export const triesOf = (task) => task.attempts.filter((pod) => !pod.stand_in).length - task.repeats;
