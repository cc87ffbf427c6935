// Times, numbers and people in words.

import { h } from "./dom.js";
import { site } from "./site.js";

const formats = new Map();

// The day and the time of day, in the site's zone. Swedish writes them as ISO 8601 does.
export function dayAndTime(moment) {
  const timeZone = site.timezone;
  if (!formats.has(timeZone)) formats.set(timeZone, new Intl.DateTimeFormat("sv-SE", { timeZone, dateStyle: "short", timeStyle: "medium" }));
  return formats.get(timeZone).format(moment).split(" ");
}

// Footage without a start counts from 1970, and is shown as time elapsed. The day of `since` is left out.
export function when(iso, since = Date.now()) {
  const moment = new Date(iso);
  const [day, time] = moment.getUTCFullYear() === 1970 ? ["", iso.slice(11, 21)] : dayAndTime(moment);
  return h("time", { dateTime: iso }, day && day !== dayAndTime(new Date(since))[0] && [h("span", day), " "], h("span", time));
}

export const fromTo = ({ start, end }) => [when(start), " to ", when(end, start)];

export function duration(seconds) {
  if (seconds === null) return "";
  const [unit, size] = [["days", 86400], ["h", 3600], ["min", 60], ["s", 1]].find(([, size]) => seconds >= 2 * size || size === 1);
  return `${(seconds / size).toFixed(1)}\u00a0${unit}`;
}

export const count = (number, noun) => `${number.toLocaleString()} ${noun}${number === 1 ? "" : "s"}`;

// No match is certain, so 100% is never shown.
export const percent = (share) => `${Math.min(99, Math.round(100 * share))}%`;

export const capital = (text) => text[0].toUpperCase() + text.slice(1);

export const title = (identity, name) => (identity ? `Person ${identity}${name ? `: ${name}` : ""}` : "Undecided track");

export const personLink = (identity, name) => h(identity ? "a" : "span", identity && { href: `#person/${identity}` }, h("strong", title(identity, name)));
