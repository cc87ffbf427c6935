// Questions, and edits that may need one.

import { api, ownersOf } from "./api.js";
import { button, h, notice, once } from "./dom.js";
import { follow, look } from "./site.js";

export const answer = (words, value, classes = "") => h(`button${classes}`, { value }, words);

export const cancel = (words = "Cancel") => h("button", { formNoValidate: true }, words);

// Gives the value of the button that was pressed. It closes by itself if someone whom it shows is erased.
export async function ask(question, ...parts) {
  const dialog = h("dialog.card", { ariaLabel: question }, h("form", { method: "dialog" }, h("h2", question), parts));
  follow(dialog, async (edited) => {
    const shown = [...dialog.querySelectorAll("[data-sighting]")].map((each) => each.dataset.sighting);
    const owners = edited && (await ownersOf(shown));
    if (owners && shown.some((each) => !owners[each])) dialog.close();
  });
  document.body.append(dialog);
  dialog.showModal();
  await once(dialog, "close");
  dialog.remove();
  return dialog.returnValue;
}

// Gives what was typed into the fields, or null.
export async function askFor(question, fields, words) {
  const parts = h("div.stack", fields);
  const pressed = await ask(question, parts, h("div.row", answer(words, "yes", ".main"), cancel()));
  return pressed ? Object.fromEntries(new FormData(parts.closest("form"))) : null;
}

export const confirmed = (question, words, ...parts) => ask(question, parts, h("div.row", cancel(), answer(words, "yes", ".bad")));

// Sends an edit, asks before it overrules an earlier decision, and says what it did.
export async function edit(path, method, body) {
  let done;
  try {
    done = await api(path, method, body);
  } catch (error) {
    if (!error.conflicts) throw error;
    if (!(await confirmed("Overrule an earlier decision?", "Overrule it", h("p", error.message)))) throw new Error("Nothing was changed.");
    done = await api(path, method, { ...body, overrule: true });
  }
  await look();
  offerUndo(done);
  return done;
}

export function offerUndo({ words, decision }) {
  notice(words, true, button("Undo", () => undo(decision), ".undo"));
}

export async function undo(decision) {
  const { words } = await api(`decisions/${decision}/undo`, "POST");
  await look();
  notice(words, true);
}

export const cutOut = (base64, alt) => h("img.crop", { alt, src: `data:image/jpeg;base64,${base64}` });

// Posts photos or clips, and asks who is meant in each one that shows several people.
export async function upload(path, data) {
  try {
    return await api(path, "POST", data);
  } catch (error) {
    if (!error.choices) throw error;
    const options = error.choices.map(({ pick, picture }) => answer(cutOut(picture, `Number ${pick}`), pick));
    const pick = await ask(error.message, h("div.row", options), cancel());
    if (!pick) throw new Error("Nobody was picked.");
    data.append("pick", pick);
    return upload(path, data);
  }
}
