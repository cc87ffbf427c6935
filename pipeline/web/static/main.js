import { alerts } from "./alerts.js";
import { cameras, draw } from "./cameras.js";
import { action, api, call, h, notice } from "./common.js";
import { counts } from "./counts.js";
import { audit, enroll, people, person } from "./people.js";
import { search } from "./search.js";

const pages = new Map(Object.entries({ alerts, cameras, counts, draw, people, person, search, enroll, audit }));
const sections = { person: "people", draw: "cameras" };

async function show() {
  const hash = location.hash;
  const [asked, argument = ""] = hash.slice(1).split("/");
  const name = pages.has(asked) ? asked : "alerts";
  for (const link of document.querySelectorAll("nav a")) {
    link.ariaCurrent = link.hash === `#${sections[name] ?? name}` ? "page" : null;
  }
  const page = await pages.get(name)(decodeURIComponent(argument)).catch((error) => h("p.empty", error.message));
  if (hash === location.hash) document.querySelector("main").replaceChildren(page);
}

document.querySelector("#signout").onclick = action(async () => {
  await call("/signout", "POST");
  location.reload();
});
addEventListener("hashchange", () => {
  notice("");
  show();
});
addEventListener("changed", show);
api("site").then(
  ({ account }) => {
    document.body.classList.toggle("is-admin", account.role === "admin");
    document.querySelector("#signout").title = `${account.name} (${account.role})`;
  },
  (error) => notice(error.message),
);
show();
