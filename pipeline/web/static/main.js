// Shows the page that the address asks for, as #page/argument?filters, and the line on the site's health.

import { accounts } from "./accounts.js";
import { alerts } from "./alerts.js";
import { call } from "./api.js";
import { cameras } from "./cameras.js";
import { counts } from "./counts.js";
import { action, h, notice, redrawn, sleep } from "./dom.js";
import { audit, edits } from "./logs.js";
import { people } from "./people.js";
import { person } from "./person.js";
import { search } from "./search.js";
import { draw } from "./shapes.js";
import { catchUp, look, may, site } from "./site.js";
import { enroll, watchlist } from "./watchlist.js";
import { count, when } from "./words.js";

const pages = new Map(Object.entries({ alerts, cameras, counts, draw, people, person, search, watchlist, enroll, edits, audit, accounts }));
const sections = { person: "people", draw: "cameras", enroll: "watchlist" };
const main = document.querySelector("main");

// Pages that are `kept`, by their entry in the history, so that Back finds them as they were left.
const keptPages = new Map();
const MOST_KEPT = 6;

async function pageFor(entry, name, argument, filters) {
  const kept = keptPages.get(entry);
  if (kept) await catchUp(kept);
  const page = kept ?? (await pages.get(name)(decodeURIComponent(argument), new URLSearchParams(filters)));
  if (page.kept) keptPages.set(entry, page);
  for (const old of [...keptPages.keys()].slice(0, -MOST_KEPT)) keptPages.delete(old);
  return page;
}

async function show() {
  for (const dialog of document.querySelectorAll("dialog")) dialog.close();
  if (main.firstChild) main.firstChild.scrolled = scrollY;
  if (!history.state) history.replaceState(Math.random(), "");
  const entry = history.state;
  const [, asked, argument = "", filters] = location.hash.match(/^#?([^/?]*)(?:\/([^?]*))?(?:\?(.*))?/);
  const name = pages.has(asked) ? asked : "alerts";
  for (const link of document.querySelectorAll("nav a")) link.ariaCurrent = link.hash === `#${sections[name] ?? name}` ? "page" : null;
  const page = await pageFor(entry, name, argument, filters).catch((error) => h("section", h("h1", "This page cannot be shown"), h("p.empty", error.message)));
  if (entry !== history.state) return;
  main.replaceChildren(page);
  scrollTo(0, page.scrolled ?? 0);
}

function health({ lost, run, heardAt, down, total, problem }) {
  if (lost) return h("span.bad", `This page is not up to date. ${lost}`);
  if (run === "stopped") return h("span.bad", "The run has stopped, so no alerts will come. It was last heard from at ", when(heardAt), ".");
  if (!run) return h("span.dim", "No live run is writing this gallery.");
  if (down.length) return h("span.bad", down.length === total ? "All cameras are down, so no alerts will come." : `Down: ${down.join(", ")}.`);
  return problem ? h("span.bad", `The run has refused its changed settings. ${problem}`) : h("span.good", `Live, with ${count(total, "camera")} online.`);
}

let shownHealth = document.querySelector("#health > *");
addEventListener("looked", () => {
  const names = Object.keys(site.cameras ?? {});
  const down = names.filter((name) => site.cameras[name] !== "online");
  const facts = { lost: site.lost, run: site.run, heardAt: site.run === "stopped" && site.heard_at, down, total: names.length, problem: site.settings_problem };
  shownHealth = redrawn(shownHealth, facts, health);
  document.querySelector("#health").title = shownHealth.textContent;
  if (!site.account) return;
  document.querySelector("#zone").textContent = `Times in ${site.timezone}`;
  document.querySelector("#account").textContent = `${site.account.name} (${site.account.role})`;
  for (const link of document.querySelectorAll("nav .admin")) link.hidden = !may("admin");
});

document.querySelector("#signout").onclick = action(async () => {
  await call("/signout", "POST");
  location.reload();
});

for (await look(); !site.account; await look()) await sleep(1000);
history.scrollRestoration = "manual";
addEventListener("hashchange", () => show(notice("")));
// As a link would, but the notice stays.
addEventListener("go", ({ detail }) => show(history.pushState(null, "", detail)));
document.addEventListener("visibilitychange", look);
show();
for (;;) {
  await sleep(1000);
  if (!document.hidden) await look();
}
