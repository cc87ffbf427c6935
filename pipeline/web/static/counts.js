// Visitors, occupancy, dwell and routes.

import { api } from "./api.js";
import { field, filled, form, h, table } from "./dom.js";
import { count, dayAndTime, duration } from "./words.js";

const MOST_BARS = 24 * 14;

// Hours come in the site's zone, and are shown as they come.
const hourLabel = (hour) => hour.slice(0, 16).replace("T", " ");

function chart(label, points) {
  const shown = points.slice(-MOST_BARS);
  const most = Math.max(1, ...shown.map(([, value]) => value));
  const bars = shown.map(([hour, value]) => {
    const bar = h("span", { title: `${hourLabel(hour)}: ${value}` }, shown.length <= 48 && value > 0 && value);
    bar.style.height = `${(100 * value) / most}%`;
    return bar;
  });
  const ends = [...new Set([shown[0], shown.at(-1)])].map(([hour]) => h("span", hourLabel(hour)));
  return h("div.card", h("div.bars", { role: "img", ariaLabel: `${label}, at most ${most}` }, bars), h("div.ends", ends));
}

function occupancy(report) {
  const plot = h("div");
  const place = h("select", { ariaLabel: "Place" }, report.places.map((each) => h("option", { value: each.place }, each.place)));
  place.onchange = () => {
    const peaks = new Map(report.occupancy.filter((row) => row.place === place.value).map((row) => [row.hour, row.peak]));
    plot.replaceChildren(chart("People at once", report.hours.map(({ hour }) => [hour, peaks.get(hour) ?? 0])));
  };
  place.onchange();
  return [h("div.row", place), plot];
}

function results(report, query) {
  if (!report.hours.length) return [h("p.empty", "Nobody was seen in this period.")];
  const heading = (text, name) => h("h2", text, " ", h("a", { href: `/api/report/${name}.csv?${query}` }, "CSV"));
  const places = report.places.map((row) => [row.place, row.visitors, row.visits, row.peak, duration(row.median_seconds), duration(row.longest_seconds)]);
  const routes = report.routes.map((row) => [row.from, row.to, row.journeys, row.visitors, ...[row.median_seconds, row.shortest_seconds, row.longest_seconds].map(duration)]);
  return [
    h("p", h("strong", count(report.visitors, "different visitor")), " ", h("a", { href: `/api/report?${query}`, download: "report.json" }, "JSON")),
    report.expired_hours > 0 && h("p.dim", `Of ${count(report.expired_hours, "hour")} only the hourly totals are left, since their sightings have expired.`),
    heading("Different visitors by hour", "hours"),
    chart("Different visitors", report.hours.map((row) => [row.hour, row.visitors])),
    heading("The most people at once", "occupancy"),
    occupancy(report),
    heading("Places", "places"),
    table(["Place", "Visitors", "Visits", "Most at once", "Median stay", "Longest"], places),
    heading("Routes", "routes"),
    routes.length ? table(["From", "To", "Journeys", "Visitors", "Median time", "Shortest", "Longest"], routes) : h("p.dim", "Nobody went from one camera to another."),
  ];
}

export async function counts() {
  const recent = await api("report?recent=true");
  const since = recent.since ? dayAndTime(new Date(recent.since)).join("T").slice(0, 16) : "";
  const shown = h("div", results(recent, filled([["since", recent.since]])));
  const recount = async (data) => shown.replaceChildren(h("div", results(await api(`report?${filled(data)}`), filled(data))));
  const period = [field("From", { type: "datetime-local", name: "since", value: since }), field("Until", { type: "datetime-local", name: "until" })];
  return h("section", h("h1", "Counts"), form(".row", recount, period, h("button", "Count")), shown);
}
