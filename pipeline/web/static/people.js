import { action, api, ask, button, call, caption, count, decide, field, h, moreButton, notice, picture, title, upload, when } from "./common.js";

const changed = () => dispatchEvent(new Event("changed"));
const form = (classes, work, ...parts) => h(`form${classes}`, { onsubmit: action((event) => work(new FormData(event.target))) }, parts);

export async function people(name) {
  const list = h("div.grid.small");
  const heading = h("h1");
  const filter = name ? `&name=${encodeURIComponent(name === "*" ? "" : name)}` : "";
  const more = await moreButton(async () => {
    const page = await api(`identities?limit=48&offset=${list.children.length}${filter}`);
    heading.textContent = `People (${page.total.toLocaleString()})`;
    for (const each of page.identities) {
      const seen = each.last_seen ? [count(each.cameras.length, "camera"), h("br"), when(each.last_seen)] : "Not seen yet";
      const parts = [picture(each.portrait), h("strong", title(each.identity, each.name)), h("p.dim", seen)];
      list.append(h(`a.card.centred${each.watched ? ".watchlist" : ""}`, { href: `#person/${each.identity}` }, parts));
    }
    if (!page.total) list.append(h("p.empty", name ? "Nobody has such a name." : "Nobody has been seen yet."));
    return list.children.length < page.total;
  });
  const find = (data) => {
    const text = data.get("text").trim();
    location.hash = /^\d+$/.test(text) ? `person/${text}` : `people/${encodeURIComponent(text)}`;
  };
  const named = h("a", { href: name ? "#people" : "#people/*" }, name ? "Everyone" : "Named people");
  return h("section", heading, form(".row", find, field("Number or name", { name: "text" }), h("button", "Find"), named), list, more);
}

function timeline(sightings) {
  const seen = sightings.filter((each) => each.camera);
  if (!seen.length) return h("p.dim", "No camera has seen this person yet.");
  const first = Math.min(...seen.map((each) => Date.parse(each.start)));
  const last = Math.max(...seen.map((each) => Date.parse(each.end)));
  const share = (milliseconds) => `${(99 * milliseconds) / (last - first || 1)}%`;
  const bar = ({ start, end }) => {
    const element = h("span", { title: `${when(start)} to ${when(end)}` });
    Object.assign(element.style, { left: share(Date.parse(start) - first), width: share(Date.parse(end) - Date.parse(start)) });
    return element;
  };
  const lanes = [...Map.groupBy(seen, (each) => each.camera)].sort(([a], [b]) => a.localeCompare(b));
  const ends = h("div.ends", [first, last].map((time) => h("span", when(new Date(time).toISOString()))));
  return h("div.card.timeline", lanes.map(([camera, own]) => [h("span", camera), h("div.lane", own.map(bar))]), h("span"), ends);
}

export async function person(identity) {
  const path = `identities/${encodeURIComponent(identity)}`;
  const list = h("div.grid.small");
  const lanes = h("div");
  const sightings = [];
  let facts;
  const more = await moreButton(async () => {
    facts = await api(`${path}?limit=100&offset=${sightings.length}`);
    sightings.push(...facts.sightings);
    lanes.replaceChildren(timeline(sightings));
    for (const each of facts.sightings) {
      const choice = h("label.admin", h("input", { type: "checkbox", value: each.sighting }), " Someone else");
      const search = h("a", { href: `#search/${encodeURIComponent(each.sighting)}` }, "Search");
      list.append(h("div.card.centred", picture(each.sighting), h("p", caption(each)), search, choice));
    }
    return sightings.length < facts.sighting_count;
  });

  const download = async () => {
    const href = URL.createObjectURL(await (await call(`/api/${path}/export`, "POST")).blob());
    h("a", { href, download: `person-${facts.identity}.zip` }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
  };
  const erase = async () => {
    if (!confirm(`Erase all that is stored about person ${facts.identity}? This cannot be undone.`)) return;
    const gone = await api(path, "DELETE");
    history.replaceState(null, "", "#people");
    changed();
    notice(`Erased ${count(gone.sightings, "sighting")} and ${count(gone.events, "event")}. Not reached: ${gone.not_reached.join("; ")}.`, true);
  };
  const split = async () => {
    const chosen = [...list.querySelectorAll(":checked")].map((box) => box.value);
    const { identity: other } = await decide(`${path}/split`, { sightings: chosen });
    changed();
    notice(`They are now person ${other}.`, true);
  };
  const rename = (data) => api(`${path}/name`, "PUT", Object.fromEntries(data)).then(changed);
  const merge = (data) => decide(`${path}/merge`, { absorbed: Number(data.get("other")) }).then(changed);
  return h(
    "section",
    h("h1", title(facts.identity, facts.name)),
    h("p.dim", `${count(facts.sighting_count, "sighting")} on ${count(facts.cameras.length, "camera")}`),
    facts.name && h("p", `${facts.watched ? "On the watchlist" : "Named"} until ${when(facts.expires)}. ${facts.reason}`),
    h("div.row.admin", button("Export case", download), button("Erase", erase, ".bad")),
    lanes,
    form(
      ".row.admin",
      rename,
      field("Name", { name: "name", value: facts.name ?? "" }),
      field("Reason", { name: "reason", value: facts.reason ?? "" }),
      field("Keep for", { name: "expires", placeholder: facts.name ? "as it is" : "30d", size: 7 }),
      h("button", "Save name"),
    ),
    form(".row.admin", merge, field("The same as person", { name: "other", type: "number", min: 1, required: true }), h("button", "Merge")),
    h("h2", "Sightings"),
    h("div.row.admin", button("Split off the ticked ones", split)),
    list,
    more,
  );
}

async function isSame(identity) {
  const known = await api(`identities/${identity}?limit=5`);
  const choices = h("div.row", h("button", { value: "join" }, "Join them"), h("button", "Not now"));
  const pictures = h("div.strip", known.sightings.map((each) => picture(each.sighting)));
  return ask(`This looks like someone whom the cameras have seen. ${title(identity, known.name)}.`, pictures, choices);
}

export async function enroll() {
  const send = async (data) => {
    const { identity, resembles } = await upload("identities", data);
    if (resembles && (await isSame(resembles))) await api(`identities/${identity}/merge`, "POST", { absorbed: resembles });
    location.hash = `person/${identity}`;
  };
  return h(
    "section",
    h("h1", "Enroll a person"),
    form(
      ".stack",
      send,
      h("p.dim", "A watchlist alert is raised when a camera sees someone like them. It goes by clothes and gait, so use recent pictures of the whole body."),
      field("Photos or a clip", { name: "files", type: "file", multiple: true, required: true }),
      field("Name", { name: "name", required: true }),
      field("Reason", { name: "reason", required: true }),
      field("Keep for", { name: "expires", value: "30d", required: true }),
      h("button", "Enroll"),
    ),
  );
}

export async function audit() {
  const rows = h("tbody");
  let before = "";
  const more = await moreButton(async () => {
    const { entries } = await api(`audit?limit=100&before=${before}`);
    for (const entry of entries) {
      const details = Object.entries(entry.details).filter(([, value]) => value !== null && String(value));
      const cells = [when(entry.time), entry.who, entry.action, details.map((pair) => pair.join(" ")).join(" · ")];
      rows.append(h("tr", cells.map((cell) => h("td", cell))));
      before = entry.key;
    }
    return entries.length === 100;
  });
  const head = h("thead", h("tr", ["When", "Who", "What", "Details"].map((text) => h("th", text))));
  const table = before ? h("table.card", head, rows) : h("p.empty", "Nobody has searched, exported or changed anything yet.");
  return h("section", h("h1", "Audit log"), table, more);
}
