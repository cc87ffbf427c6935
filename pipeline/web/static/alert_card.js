// One alert. Whatever about it can change takes the same room in every state, so no card ever moves another.

import { edit } from "./dialogs.js";
import { button, h } from "./dom.js";
import { figure, picture } from "./figures.js";
import { playButton } from "./player.js";
import { may } from "./site.js";
import { capital, count, duration, percent, personLink, when } from "./words.js";

export const KINDS = { rule: "Rule", handoff: "Hand-off", watchlist: "Watchlist", lead: "Weak lead, by gait alone" };

function travel(seconds) {
  if (seconds === null) return "Travel time unknown";
  if (seconds <= 0) return "In both views at once";
  return `${duration(seconds)} between cameras`;
}

function ruleDetails(alert) {
  const place = alert.places.at(-1) === "site" ? "the site" : alert.places.at(-1);
  const words = {
    enters: () => `Entered ${place}`,
    dwells: () => `At ${place} for ${duration(alert.seconds)}`,
    route: () => `${alert.places.join(" → ")} in ${duration(alert.seconds)}`,
    occupancy: () => `${count(alert.count, "visitor")} at ${place}`,
  };
  return [h("p", h("strong", alert.rule), `: ${words[alert.kind]()}`), h("p.dim", when(alert.time))];
}

function gaitText({ gait, walks }) {
  if (gait !== null) return `Gait ${gait.toFixed(2)}`;
  return ["No gait", "One walk only", "Views differ"][walks.length];
}

const matchDetails = (alert) => [
  h("p.dim", `${KINDS[alert.type]} · `, when(alert.time)),
  alert.type !== "watchlist" && h("p", travel(alert.travel_seconds)),
  h(
    "p",
    alert.type === "lead" || !("probability" in alert) ? `Score ${alert.score.toFixed(2)}` : `Probability ${percent(alert.probability)}`,
    h("span.dim", ` · Appearance\u00a0${alert.evidence.appearance.toFixed(2)}`),
  ),
  h("p.dim.line.gait", alert.walks.map((each) => picture(each, "Gait energy image", "energy")), gaitText(alert)),
];

function verdictButton(alert, words, verdict) {
  const judge = () => edit(`events/${alert.id}/verdict`, "POST", { same: verdict === "confirmed" });
  return button(words, judge, `.${words.toLowerCase()}`, { ariaPressed: String(alert.verdict === verdict) });
}

export function alertCard(alert) {
  const state = alert.verdict ? `${alert.verdict} by ${alert.judge}` : alert.withdrawn ? "withdrawn" : "";
  const stands = alert.verdict === "confirmed" || !state;
  const verdicts = alert.from && may("operator") && [verdictButton(alert, "Confirm", "confirmed"), verdictButton(alert, "Reject", "rejected")];
  return h(
    `article.card.alert.${alert.type}${stands ? "" : ".void"}`,
    { tabIndex: -1 },
    h("div.pair", alert.from && figure(alert.from), figure(alert.to)),
    h(
      "div.facts",
      h("p.line", personLink(alert.person, alert.name)),
      alert.type === "rule" ? ruleDetails(alert) : matchDetails(alert),
      h(`p.line.${stands ? "good" : "bad"}`, { title: state }, state && capital(state)),
    ),
    h("div.row", playButton("Play", { event: alert.id }), verdicts),
  );
}

export function goneCard(height) {
  const card = h("article.card.gone", { tabIndex: -1 }, h("p.dim", "This alert has been erased, or has expired."));
  card.style.minHeight = `${height}px`;
  return card;
}
