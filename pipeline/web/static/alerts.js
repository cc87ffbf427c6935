// The alert desk.

import { alertCard, goneCard, KINDS } from "./alert_card.js";
import { api } from "./api.js";
import { button, choice, field, filled, h, inSight, notice, redrawn } from "./dom.js";
import { follow, may, site } from "./site.js";
import { count } from "./words.js";

const PAGE = 30;
const MOST_CARDS = 300;
const KEYS = { c: ".confirm", r: ".reject", p: ".play" };

// Where a site has rules, hand-offs are the trail behind their alerts.
const usualTypes = () => (site.rules.length ? ["rule", "watchlist"] : Object.keys(KINDS));

function requestFor(filters) {
  const query = new URLSearchParams(filters);
  const types = filters.get("type") === "all" ? Object.keys(KINDS) : filters.has("type") ? [filters.get("type")] : usualTypes();
  query.delete("type");
  for (const type of types) query.append("type", type);
  return query;
}

async function refreshCards(cards) {
  while (cards.length) {
    const [some, version] = [cards.splice(0, 100), site.version];
    const { events } = await api(`events?${new URLSearchParams(some.map((card) => ["id", card.item.id]))}`);
    for (const card of some) {
      const { id, number } = card.item;
      const fresh = events.find((each) => each.id === id);
      const height = card.getBoundingClientRect().height;
      redrawn(card, fresh ?? { id, number, gone: true }, fresh ? alertCard : () => goneCard(height)).version = version;
    }
  }
}

async function feed(filters) {
  const query = requestFor(filters);
  const usual = site.rules.length ? "a rule holds" : "a person moves from one camera to another";
  const empty = h("p.empty", filters.size ? "No alert fits these filters." : `No alerts yet. One appears here when ${usual}.`);
  const list = h("div.grid.alerts");
  const card = (alert) => redrawn(null, alert, alertCard);
  let [before, newest, waiting] = [0, undefined, []];

  async function older() {
    // A filter that few alerts pass gives short pages.
    for (const wanted = list.children.length + PAGE; before !== null && list.children.length < wanted; ) {
      const page = await api(`events?${query}&limit=${wanted - list.children.length}&before=${before}`);
      list.append(...page.events.map(card));
      [before, newest] = [page.next, newest ?? page.newest];
    }
    [more.hidden, empty.hidden] = [before === null, list.children.length > 0];
  }

  function showWaiting() {
    const added = waiting.splice(0).reverse().map(card);
    // The page may have been left for longer than all that it missed could be kept.
    if (added.length >= MOST_CARDS) list.replaceChildren();
    list.prepend(...added);
    // A page left open for weeks must not grow.
    while (added.length && list.children.length >= MOST_CARDS) {
      list.lastChild.remove();
      [before, more.hidden] = [list.lastChild.item.number, false];
    }
    empty.hidden = list.children.length > 0;
    news.hidden = true;
    return refreshCards(added);
  }

  const inUse = () => list.children.length && (!list.isConnected || scrollY > 0 || list.matches(":hover, :has(:focus-visible)") || document.querySelector("dialog"));

  let version;
  async function update(edited) {
    if (version !== (version = site.version)) {
      for (let page; !page || newest < page.newest; newest = page.next) {
        page = await api(`events?${query}&limit=100&after=${newest}`);
        waiting = [...waiting, ...page.events].slice(-MOST_CARDS);
      }
    }
    if (waiting.length && !inUse()) await showWaiting();
    Object.assign(news, { hidden: !waiting.length, textContent: `Show ${count(waiting.length, "new alert")}` });
    await refreshCards([...list.children].filter((each) => !each.item.gone && (edited || (each.version !== site.version && inSight(each)))));
  }

  const more = button("Show more", older);
  const news = button("", () => showWaiting().then(() => scrollTo(0, 0)), ".news.main", { hidden: true });
  await older();
  return follow(h("div", news, list, empty, more), update, { always: true });
}

addEventListener("keydown", (event) => {
  const list = document.querySelector(".alerts");
  if (!list || event.ctrlKey || event.metaKey || event.altKey || event.target.closest("input, select, textarea, dialog")) return;
  const card = event.target.closest("article");
  if (event.key === "j" || event.key === "k") (card ? card[event.key === "j" ? "nextSibling" : "previousSibling"] : [...list.children].find(inSight))?.focus();
  else if (event.key === "u" && !event.repeat) document.querySelector("#notice .undo")?.click();
  else if (KEYS[event.key] && !event.repeat) card?.querySelector(KEYS[event.key])?.click();
});

export async function alerts(_, filters) {
  const shown = h("div", await feed(filters));
  const usual = site.rules.length ? [["", "Rules and watchlist"], ["all", "All"]] : [["", "All"]];
  const kinds = Object.entries(KINDS).filter(([kind]) => kind !== "rule" || site.rules.length);
  const pick = (text, name, options) => choice(text, name, options, filters.get(name) ?? "");
  const time = (text, name) => field(text, { name, type: "datetime-local", value: filters.get(name) ?? "" });
  let latest;
  const apply = async () => {
    const chosen = (latest = filled(new FormData(controls)));
    const fresh = await feed(chosen);
    if (chosen !== latest) return;
    history.replaceState(history.state, "", `#alerts${chosen.size ? `?${chosen}` : ""}`);
    shown.replaceChildren(fresh);
  };
  const controls = h(
    "form.row",
    { onchange: () => apply().then(() => notice(""), (error) => notice(error.message)), onsubmit: (event) => event.preventDefault() },
    pick("Type", "type", [...usual, ...kinds]),
    site.rules.length > 0 && pick("Rule", "rule", [["", "Any"], ...site.rules]),
    pick("Camera", "camera", [["", "Any"], ...Object.keys(site.cameras)]),
    pick("Verdict", "verdict", [["", "Any"], ["unjudged", "Not judged"], ["confirmed", "Confirmed"], ["rejected", "Rejected"]]),
    time("From", "since"),
    time("Until", "until"),
  );
  const keys = Object.entries({ j: "next", k: "previous", p: "play", ...(may("operator") && { c: "confirm", r: "reject", u: "undo" }) });
  const help = h("p.dim.keys", keys.map(([key, words]) => h("span", h("kbd", key), ` ${words}`)));
  return h("section", { kept: true }, h("h1", "Alerts"), controls, help, shown);
}
