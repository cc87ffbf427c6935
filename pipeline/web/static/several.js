// What can be done with several people at once.

import { api, call } from "./api.js";
import { answer, ask, askFor, cancel, edit } from "./dialogs.js";
import { button, field, h, notice } from "./dom.js";
import { picture, strip } from "./figures.js";
import { may } from "./site.js";
import { count, title, when } from "./words.js";

// Each of `chosen` is a person's number, or an undecided track's id. It shows them all before it acts.
// Unless `kept` says otherwise, the named or else the oldest number stays.
export async function merge(chosen, kept = undefined, question = "Are these the same person?") {
  const [numbers, tracks] = ["number", "string"].map((kind) => chosen.filter((each) => typeof each === kind));
  const found = await Promise.all(numbers.map((each) => api(`identities/${each}?limit=6`)));
  const people = [...new Map(found.map((each) => [each.identity, each])).values()];
  if (!people.length || people.length + tracks.length < 2) throw new Error("A merge takes two or more different people, one of them with a number.");
  people.sort((a, b) => (b.identity === kept) - (a.identity === kept) || !a.name - !b.name || a.identity - b.identity);
  const shown = (person) => [
    h("p", h("strong", title(person.identity, person.name)), h("span.dim", ` · ${count(person.sighting_count, "sighting")}`, person.last_seen && [", last at ", when(person.last_seen)])),
    strip([...person.photos, ...person.sightings.map((each) => each.sighting)].map((each) => picture(each, title(person.identity)))),
  ];
  const undecided = tracks.length > 0 && [h("p", h("strong", count(tracks.length, "undecided track"))), strip(tracks.map((each) => picture(each, "Undecided track")))];
  const [{ identity }, ...others] = people;
  if (!(await ask(question, people.map(shown), undecided, h("div.row", answer(`Merge into person ${identity}`, "yes", ".main"), cancel())))) return null;
  return edit(`identities/${identity}/merge`, "POST", { absorbed: others.map((each) => each.identity), tracks });
}

export async function exportCase(numbers) {
  const people = field("People's numbers", { name: "people", value: numbers.join(", "), required: true, pattern: "[0-9][0-9, ]*" });
  const typed = await askFor("A report with clips", [people, h("label", "Your notes", h("textarea", { name: "notes", rows: 6, maxLength: 20000 }))], "Export");
  if (!typed) return;
  const identities = typed.people.match(/\d+/g).map(Number);
  notice("The report is being made. Its clips may take some minutes.", true);
  const href = URL.createObjectURL(await (await call("/api/export", "POST", { identities, notes: typed.notes })).blob());
  h("a", { href, download: `person-${identities.join("-")}.zip` }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
  notice("The report has been downloaded.", true);
}

// Tick boxes whose ticks outlast the redrawing of their cards.
export function ticks(list, words) {
  const ticked = new Set();
  const box = (value) => {
    const onchange = ({ target }) => ticked[target.checked ? "add" : "delete"](value);
    return may("operator") && h("label.tick", h("input", { type: "checkbox", checked: ticked.has(value), onchange, stands: value }), words);
  };
  const chosen = () => [...list.querySelectorAll(".tick :checked")].map((each) => each.stands);
  const clear = () => {
    ticked.clear();
    for (const each of list.querySelectorAll(".tick :checked")) each.checked = false;
  };
  return { box, chosen, clear };
}

// `also` gives anyone who is meant without a tick.
export function tickedActions({ chosen, clear }, also = () => []) {
  const all = () => [...new Set([...also(), ...chosen()])];
  const merging = button("Merge the ticked", async () => (await merge(all())) && clear());
  return may("operator") && h("div.row", merging, button("Export the ticked", () => exportCase(all().filter(Number.isInteger))));
}
