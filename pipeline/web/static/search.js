import { action, api, field, figure, h, percent, personLink, picture, upload } from "./common.js";

const result = (found) =>
  h(
    "article.card",
    personLink(found.identity, found.name),
    h(found.confident ? "span.good" : "span.dim", ` · ${found.confident ? "match" : "not a confident match"} · probability ${percent(found.probability)}`),
    h("div.strip", found.sightings.map(figure)),
  );

export async function search(sighting) {
  const { cameras } = await api("cameras");
  const results = h("div");
  const files = field("Photos or a clip of one person", { name: "files", type: "file", multiple: true, required: true });
  const choices = [h("option", { value: "" }, "All cameras"), cameras.map(({ name }) => h("option", { value: name }, name))];

  async function run() {
    const data = new FormData();
    for (const [key, value] of new FormData(form)) {
      // The browser's zone may not be the server's.
      if (value) data.append(key, key === "since" || key === "until" ? new Date(value).toISOString() : value);
    }
    if (sighting) data.set("sighting", sighting);
    results.replaceChildren();
    const answer = await upload("search", data);
    const [matches, others] = [true, false].map((kind) => answer.results.filter((found) => found.confident === kind));
    results.append(
      h("h2", answer.confident ? "Matches" : "No confident match"),
      h("div.grid", matches.map(result)),
      others.length ? h("details", h("summary", "The nearest of the others"), h("div.grid", others.map(result))) : "",
    );
  }
  const form = h(
    "form.row",
    { onsubmit: action(run) },
    sighting ? h("figure", picture(sighting)) : files,
    h("label", "Camera", h("select", { name: "camera" }, choices)),
    field("From", { name: "since", type: "datetime-local" }),
    field("Until", { name: "until", type: "datetime-local" }),
    h("button", "Search"),
  );
  if (sighting) await run();
  return h("section", h("h1", "Search"), form, results);
}
