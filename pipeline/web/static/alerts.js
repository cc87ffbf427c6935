import { api, button, count, decide, duration, figure, h, moreButton, percent, personLink, picture, when, whileShown } from "./common.js";

const KINDS = { handoff: "Hand-off", watchlist: "Watchlist", lead: "Weak lead, by gait alone" };
const MOST_CARDS = 300;
const WALK_MILLISECONDS = 5000;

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

const matchDetails = (alert) => [
  h("p.dim", `${KINDS[alert.type]} · ${when(alert.time)}`),
  alert.type !== "watchlist" && h("p", travel(alert.travel_seconds)),
  h("p", alert.type === "lead" || !("probability" in alert) ? `Score ${alert.score.toFixed(2)}` : `Probability ${percent(alert.probability)}`),
  h("p.dim", `Appearance ${alert.evidence.appearance.toFixed(2)}`),
  h("p.dim", alert.walks.map((each) => picture(each, "energy")), gaitText(alert)),
];

function card(alert) {
  const judge = (same) => () => decide(`events/${alert.id}/verdict`, { same }).then(({ identity }) => refreshPeople([alert.person, identity], alert.id));
  const state = alert.verdict ?? (alert.withdrawn ? "withdrawn" : "");
  const element = h(
    `article.card.alert.${alert.type}${state && state !== "confirmed" ? ".void" : ""}`,
    { id: `alert-${alert.id}`, alert },
    alert.from && figure(alert.from),
    figure(alert.to),
    h(
      "div",
      personLink(alert.person, alert.name),
      alert.type === "rule" ? ruleDetails(alert) : matchDetails(alert),
      state && h(`p.${state === "confirmed" ? "good" : "bad"}`, state[0].toUpperCase() + state.slice(1)),
      alert.from && h("div.row.admin", alert.verdict !== "confirmed" && button("Confirm", judge(true)), alert.verdict !== "rejected" && button("Reject", judge(false))),
    ),
  );
  return element;
}

function gaitText({ gait, walks }) {
  if (gait !== null) return `Gait ${gait.toFixed(2)}`;
  return ["No gait", "One walk only", "Views differ"][walks.length];
}

async function refresh(id) {
  const fresh = card(await api(`events/${id}`));
  document.getElementById(`alert-${id}`)?.replaceWith(fresh);
}

// An alert's state follows from who is who, so an edit may change all of its people's cards.
function refreshPeople(people, id) {
  const shown = [...document.querySelectorAll("article.alert")].map((element) => element.alert);
  const touched = shown.filter((each) => each.id === id || each.withdrawn || people.includes(each.person));
  return Promise.allSettled(touched.map((each) => refresh(each.id)));
}

async function feed(kinds, whenEmpty) {
  const types = kinds.map((type) => `type=${type}`).join("&");
  const empty = h("p.empty", whenEmpty);
  const list = h("div.grid", empty);
  let before = 0;
  let newest;
  const more = await moreButton(async () => {
    const page = await api(`events?${types}&limit=30&before=${before}`);
    list.append(...page.events.map(card));
    newest ??= Math.max(page.newest, page.events[0]?.number ?? 0);
    empty.hidden = list.children.length > 1;
    return (before = page.next);
  });
  whileShown(list, 1000, async () => {
    const page = await api(`events?${types}&type=correction&after=${newest}`);
    newest = page.next;
    for (const event of page.events) {
      if (event.type !== "correction") empty.after(card(event));
      if (event.corrects && !document.getElementById(`alert-${event.corrects}`)) continue;
      // The person's walk is complete a few seconds after the alert. By then it may have been erased.
      setTimeout(() => refresh(event.corrects ?? event.id).catch(() => {}), event.corrects ? 0 : WALK_MILLISECONDS);
    }
    empty.hidden = list.children.length > 1;
    // A page left open for weeks must not grow.
    while (page.events.length && list.children.length > MOST_CARDS) {
      list.lastChild.remove();
      [before, more.hidden] = [list.lastChild.alert.number, false];
    }
  });
  return [list, more];
}

// Where a site has rules, hand-offs are the trail behind their alerts.
export async function alerts(part) {
  const handoffs = "No alerts yet. One appears here when a person moves from one camera to another.";
  if (!(await api("site")).rules.length) return h("section", h("h1", "Alerts"), await feed(["rule", ...Object.keys(KINDS)], handoffs));
  if (part === "trail") return h("section", h("h1", "Hand-offs"), h("a", { href: "#alerts" }, "Back to the alerts"), await feed(["handoff", "lead"], "No hand-offs yet."));
  const trail = h("a", { href: "#alerts/trail" }, "The hand-offs behind them");
  return h("section", h("h1", "Alerts"), trail, await feed(["rule", "watchlist"], "No alerts yet. One appears here when a rule holds."));
}
