// The watchlist, and enrolling someone by photos.

import { api } from "./api.js";
import { confirmed, cutOut, edit, offerUndo, upload } from "./dialogs.js";
import { button, field, form, h } from "./dom.js";
import { picture, strip } from "./figures.js";
import { merge } from "./several.js";
import { liveList, may } from "./site.js";
import { personLink, title, when } from "./words.js";

export const unwatch = (identity) => edit(`watchlist/${identity}`, "DELETE");

function lastSeen({ last_seen: seen, last_alert: alert }) {
  if (alert && (!seen || alert.time > seen)) return ["Last seen ", when(alert.time), ` at ${alert.camera}, by an alert`];
  return seen ? ["Last seen ", when(seen)] : "Not seen yet";
}

const card = (person) =>
  h(
    "article.card.watched",
    picture(person.portrait, title(person.identity)),
    h(
      "div",
      personLink(person.identity, person.name),
      h("p", person.reason),
      h("p.dim", "Expires ", when(person.expires)),
      h("p.dim", lastSeen(person)),
      may("operator") && h("div.row", button("Remove", () => unwatch(person.identity))),
    ),
  );

export async function watchlist() {
  const list = h("div.grid");
  const foot = await liveList(list, {
    load: async (items, limit) => (await api(`watchlist?limit=${limit}&offset=${items.length}`)).identities,
    keyOf: (each) => each.identity,
    draw: card,
    step: 48,
    whenEmpty: "Nobody is on the watchlist.",
  });
  const adding = may("operator") && h("p", h("a", { href: "#enroll" }, "Enroll someone by photos"), ", or add anyone from their own page.");
  return h("section", h("h1", "Watchlist"), adding, list, foot);
}

async function sendDespiteDoubts(data) {
  try {
    return await upload("identities", data);
  } catch (error) {
    if (!error.doubts) throw error;
    const shown = ({ words, cut_outs: cutOuts, person }) => [
      h("p", words),
      strip(person ? picture(person.portrait, title(person.identity)) : cutOuts.map((each, place) => cutOut(each, `File ${place + 1}`))),
    ];
    if (!(await confirmed("Enroll this person?", "Enroll anyway", error.doubts.map(shown)))) throw new Error("Nobody was enrolled.");
    data.set("anyway", "true");
    return upload("identities", data);
  }
}

export async function enroll() {
  const send = async (data) => {
    const done = await sendDespiteDoubts(data);
    const question = "This looks like someone who is known already. Are they the same?";
    try {
      offerUndo(done);
      if (done.resembles) await merge([done.identity, done.resembles], done.identity, question);
    } finally {
      dispatchEvent(new CustomEvent("go", { detail: `#person/${done.identity}` }));
    }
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
      h("button.main", "Enroll"),
    ),
  );
}
