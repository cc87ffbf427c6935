// Search by a photo, a clip or a sighting, or by filters alone.

import { api, ownersOf } from "./api.js";
import { cutOut, upload } from "./dialogs.js";
import { button, choice, field, filled, form, h, sync } from "./dom.js";
import { figuresOf, picture, strip } from "./figures.js";
import { tickedActions, ticks } from "./several.js";
import { follow, site } from "./site.js";
import { capital, percent, personLink } from "./words.js";

const PAGE = 24;
const keyOf = (found) => found.identity ?? found.portrait;
const idsOf = (found) => [found.portrait, ...found.photos, ...found.sightings.map((each) => each.sighting)];

// One result for each person. The first says how likely they are.
function byPerson(results) {
  const people = Map.groupBy(results, keyOf).values();
  return [...people].map((own) => ({ ...own[0], sightings: own.flatMap((each) => each.sightings).slice(0, 16) }));
}

// The same results, as they are after erasures, merges and splits.
function asNow(results, owners) {
  return results.flatMap((found) => {
    const portrait = idsOf(found).find((each) => owners[each]);
    const stays = (sighting) => owners[sighting]?.identity === owners[portrait].identity;
    return portrait ? [{ ...found, ...owners[portrait], portrait, photos: found.photos.filter(stays), sightings: found.sightings.filter((each) => stays(each.sighting)) }] : [];
  });
}

// `request` is the form that `answer` came from.
async function resultsView(answer, request) {
  const sighting = request.get("sighting");
  const [used, outside, matches, others] = [h("div"), h("div"), h("div.grid"), h("div.grid")];
  const [verdict, othersHeading] = [h("h2"), h("h2", "Others, the likeliest first")];
  const view = h("div");
  const ticked = ticks(view, "This is the same person");
  const weighed = "confident" in answer;
  let { results, outside_filters: elsewhere = [], next } = answer;
  let searched;

  const likelihood = (found) => weighed && h(found.confident ? "span.good" : "span.dim", ` · ${found.confident ? "match" : "not a confident match"} · probability ${percent(found.probability)}`);
  const card = (found) => h("article.card.result", h("p", personLink(found.identity, found.name), likelihood(found)), figuresOf(found), ticked.box(keyOf(found)));

  async function show() {
    const owners = await ownersOf([...[...results, ...elsewhere].flatMap(idsOf), ...(sighting ? [sighting] : [])]);
    [results, elsewhere] = [results, elsewhere].map((each) => byPerson(asNow(each, owners)));
    searched = owners[sighting];
    const groups = [results.filter((each) => !weighed || each.confident), results.filter((each) => weighed && !each.confident)];
    [matches, others].forEach((list, place) => sync(list, groups[place], keyOf, card));
    sync(outside, elsewhere, keyOf, (found) => h("p", personLink(found.identity, found.name), " is a match, but was not seen within these filters."));
    const whose = searched && h("p", "This picture is of ", personLink(searched.identity, searched.name));
    const pictures = searched ? [picture(sighting, "The picture searched with")] : (answer.cut_outs ?? []).map((each) => cutOut(each, "The cut-out searched with"));
    sync(used, pictures.length ? [searched ?? {}] : [], () => 0, () => h("div", h("h2", "Searched with"), strip(pictures), whose));
    if (weighed) verdict.textContent = groups[0].length ? "Matches" : elsewhere.length ? "A match, outside these filters" : "No confident match";
    else verdict.textContent = results.length ? "People who fit, the last seen first" : "Nobody fits these filters";
    [othersHeading.hidden, more.hidden] = [!groups[1].length, !next];
  }

  // Filters that few sightings pass give short pages.
  async function readOn(wanted) {
    while (next && results.length < wanted) {
      request.set("before", next);
      const page = await api("search", "POST", request);
      [results, next] = [byPerson([...results, ...page.results]), page.next];
    }
    await show();
  }

  const more = button("Show more", () => readOn(results.length + PAGE));
  await readOn(PAGE);
  const actions = results.length > 0 && tickedActions(ticked, () => (searched ? [searched.identity ?? sighting] : []));
  view.append(follow(h("div", used, verdict, outside, actions, matches, othersHeading, others, more), show, { seconds: 3 }));
  return view;
}

export async function search(sighting) {
  const results = h("div");
  const any = (text, name, options) => choice(text, name, [["", "Any"], ...options]);
  const colours = (text, name) => any(text, name, site.colours[name].map((each) => [each, capital(each)]));

  async function run(typed) {
    const request = new FormData();
    const files = typed.getAll("files").filter((each) => each.name);
    for (const [key, value] of filled(typed)) request.append(key === "place" ? (site.zones.includes(value) ? "zone" : "camera") : key, value);
    for (const file of files) request.append("files", file);
    if (sighting) request.set("sighting", sighting);
    request.set("limit", files.length || sighting ? 12 : PAGE);
    results.replaceChildren(h("p.dim", "Searching…"));
    try {
      results.replaceChildren(await resultsView(await upload("search", request), request));
    } catch (error) {
      results.replaceChildren();
      throw error;
    }
  }
  const controls = form(
    ".row",
    run,
    !sighting && field("Photos or a clip of one person, if you have any", { name: "files", type: "file", multiple: true }),
    any("Camera or zone", "place", [...Object.keys(site.cameras), ...site.zones].sort()),
    field("From", { name: "since", type: "datetime-local" }),
    field("Until", { name: "until", type: "datetime-local" }),
    site.colours && [colours("Upper clothing", "upper"), colours("Lower clothing", "lower"), any("Bag", "bag", [["true", "May carry one"], ["false", "None seen"]])],
    h("button.main", "Search"),
    h("button", { type: "reset" }, "Clear"),
  );
  if (sighting) await run(new FormData());
  return h("section", { kept: true }, h("h1", "Search"), controls, results);
}
