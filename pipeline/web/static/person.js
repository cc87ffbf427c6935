// One person: their route, companions and sightings, and what can be done about them.

import { api } from "./api.js";
import { askFor, confirmed, edit } from "./dialogs.js";
import { button, field, h, notice, redrawn } from "./dom.js";
import { figure, searchLink, strip } from "./figures.js";
import { personCard } from "./people.js";
import { playButton } from "./player.js";
import { exportCase, merge, ticks } from "./several.js";
import { follow, liveList, look, may } from "./site.js";
import { unwatch } from "./watchlist.js";
import { count, duration, fromTo, title, when } from "./words.js";

const REFRESH = { seconds: 3 };

function timeline(stops) {
  const first = Math.min(...stops.map((each) => Date.parse(each.start)));
  const last = Math.max(...stops.map((each) => Date.parse(each.end)));
  const share = (milliseconds) => `${(99 * milliseconds) / (last - first || 1)}%`;
  const bar = ({ start, end }) => {
    const element = h("span");
    Object.assign(element.style, { left: share(Date.parse(start) - first), width: share(Date.parse(end) - Date.parse(start)) });
    return element;
  };
  const lanes = [...Map.groupBy(stops, (each) => each.camera)].map(([camera, own]) => [h("span", camera), h("div.lane", own.map(bar))]);
  return h("div.timeline", { ariaHidden: "true" }, lanes, h("span"), h("div.ends", [first, last].map((time) => when(new Date(time).toISOString()))));
}

function journeyView({ route, companions }) {
  if (!route.length) return h("p.dim", "No camera has seen this person yet.");
  const stop = (each, place) =>
    h(
      "li",
      place > 0 && h("span.arrow", each.travel_seconds > 0 && duration(each.travel_seconds)),
      playButton([h("strong", each.camera), h("span.dim", when(each.start, route[0].start), " to ", when(each.end, each.start))], { sighting: each.sighting }),
    );
  const together = companions.map((each) => personCard(each, h("p.dim", `${duration(each.seconds_together)} together`)));
  return h(
    "div",
    h("h2", "Route"),
    h("div.card", h("ol.route", route.map(stop)), timeline(route)),
    h("h2", "Who was with them"),
    together.length ? strip(together) : h("p.dim", "Nobody was seen close to them."),
  );
}

function namingFields(person, required) {
  return [
    field("Name", { name: "name", value: person.name ?? "", required: true }),
    field("Reason", { name: "reason", value: person.reason ?? "", required }),
    field("Keep for", { name: "expires", placeholder: person.name ? "as it is" : "30d" }),
  ];
}

function actions(person) {
  const { identity } = person;
  const path = `identities/${identity}`;
  const naming = (question, words, target, required) => async () => {
    const typed = await askFor(question, namingFields(person, required), words);
    if (typed) await edit(target, "PUT", typed);
  };
  const mergeWith = async () => {
    const typed = await askFor(`Who is the same as person ${identity}?`, field("Their number", { name: "other", type: "number", min: 1, required: true }), "Compare");
    if (typed) await merge([identity, Number(typed.other)], identity);
  };
  const removing = (question, words, request, told) => async () => {
    if (!(await confirmed(question, words, h("p", "This cannot be undone.")))) return;
    const gone = await request();
    await look();
    notice(`${told(gone)} Not reached: ${gone.not_reached.join("; ")}.`, true);
  };
  const unname = removing("Remove the name, with any enrolled photos and their alerts?", "Remove the name", () => api(`${path}/name`, "PUT", { name: "" }), () => "Removed the name.");
  const erased = (gone) => `Erased ${count(gone.sightings, "sighting")} and ${count(gone.events, "event")}.`;
  return [
    person.sighting_count > 0 && playButton("Play the journey", { identity }, ".main"),
    may("operator") && [
      button(person.name ? "Rename" : "Name", naming(`Name person ${identity}`, "Save name", `${path}/name`, false)),
      person.watched ? button("Take off the watchlist", () => unwatch(identity)) : button("Put on the watchlist", naming(`Watch for person ${identity}`, "Watch", `watchlist/${identity}`, true)),
      button("Merge with…", mergeWith),
      button("Export case", () => exportCase([identity])),
      person.name && (may("admin") || !person.photos.length) && button("Remove name", unname),
    ],
    may("admin") && button("Erase", removing(`Erase all that is stored about person ${identity}?`, "Erase for good", () => api(path, "DELETE"), erased), ".bad"),
  ];
}

const summary = (person) =>
  h(
    "div",
    h("h1", title(person.identity, person.name)),
    h("p.dim", `${count(person.sighting_count, "sighting")} on ${count(person.cameras.length, "camera")}`, person.last_seen && [", from ", fromTo({ start: person.first_seen, end: person.last_seen })]),
    person.name && h("p", `${person.watched ? "On the watchlist" : "Named"} until `, when(person.expires), `. ${person.reason}`),
    h("div.row", actions(person)),
    person.photos.length > 0 && [h("h2", "Enrolled photos"), strip(person.photos.map((sighting) => figure({ sighting })))],
  );

export async function person(asked) {
  const page = h("section");
  let identity = encodeURIComponent(asked);
  let head, journey;

  async function update() {
    const [{ sightings, ...facts }, trip] = await Promise.all([api(`identities/${identity}?limit=1`), api(`identities/${identity}/journey`)]);
    if (facts.identity !== Number(identity)) {
      notice(`Person ${identity} has been merged into person ${facts.identity}.`, true);
      history.replaceState(history.state, "", `#person/${facts.identity}`);
    }
    identity = facts.identity;
    [head, journey] = [redrawn(head, facts, summary), redrawn(journey, trip, journeyView)];
  }
  const unlessGone = (work, nothing) => (...given) =>
    work(...given).catch((error) => {
      if (error.status !== 404) throw error;
      page.replaceChildren(h("h1", title(identity)), h("p.empty", error.message));
      return nothing;
    });

  await update();
  const list = h("div.grid.small");
  const ticked = ticks(list, "Someone else");
  const clothes = ({ upper, lower }) => upper && h("p.dim", lower ? `${upper} over ${lower}` : upper);
  const foot = await liveList(list, {
    load: unlessGone(async (items, limit) => (await api(`identities/${identity}?oldest_first=true&limit=${limit}&offset=${items.length}`)).sightings, []),
    keyOf: (each) => each.sighting,
    draw: (each) => h("article.card.centred", figure(each), clothes(each), h("div.row", playButton("Play", { sighting: each.sighting }), searchLink(each.sighting, "Search")), ticked.box(each.sighting)),
    step: 100,
    whenEmpty: "None yet.",
  });
  const split = () => edit(`identities/${identity}/split`, "POST", { sightings: ticked.chosen() }).then(ticked.clear);
  const splitting = may("operator") && h("div.row", button("Split off the ticked ones", split));
  page.append(follow(h("div", head, journey, h("h2", "Sightings, the oldest first"), splitting, list, foot), unlessGone(update), REFRESH));
  return page;
}
