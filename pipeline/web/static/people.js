// The list of people.

import { api } from "./api.js";
import { field, form, h } from "./dom.js";
import { picture } from "./figures.js";
import { tickedActions, ticks } from "./several.js";
import { liveList } from "./site.js";
import { count, title, when } from "./words.js";

export const personCard = (person, ...more) =>
  h(
    `article.card.centred${person.watched ? ".watchlist" : ""}`,
    h("a", { href: `#person/${person.identity}` }, picture(person.portrait), h("strong", title(person.identity, person.name))),
    more,
  );

// A name may be made of digits, so a number leads straight to its person only if no name holds it.
async function find(data) {
  const text = data.get("text").trim();
  const isNumber = /^\d+$/.test(text) && !(await api(`identities?limit=1&name=${text}`)).total;
  location.hash = `${isNumber ? "person" : "people"}/${encodeURIComponent(text)}`;
}

export async function people(name) {
  const [list, heading] = [h("div.grid.small"), h("h1")];
  const filter = name ? `&name=${encodeURIComponent(name === "*" ? "" : name)}` : "";
  const ticked = ticks(list, "Select");
  const seen = (each) => (each.last_seen ? [count(each.cameras.length, "camera"), h("br"), when(each.last_seen)] : "Not seen yet");
  const foot = await liveList(list, {
    async load(items, limit) {
      const page = await api(`identities?limit=${limit}&offset=${items.length}${filter}`);
      heading.textContent = `People (${page.total.toLocaleString()})`;
      return page.identities;
    },
    keyOf: (each) => each.identity,
    draw: (each) => personCard(each, h("p.dim", seen(each)), ticked.box(each.identity)),
    step: 48,
    whenEmpty: name ? "Nobody has such a name." : "Nobody has been seen yet.",
  });
  const links = [h("a", { href: name ? "#people" : "#people/*" }, name ? "Everyone" : "Named people"), /^\d+$/.test(name) && h("a", { href: `#person/${name}` }, `The person numbered ${name}`)];
  const finder = form(".row", find, field("Number or name", { name: "text", value: name === "*" ? "" : name }), h("button", "Find"), links);
  return h("section", { kept: true }, heading, finder, tickedActions(ticked), list, foot);
}
