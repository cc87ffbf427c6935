// Who may sign in.

import { api } from "./api.js";
import { ask, cancel, confirmed } from "./dialogs.js";
import { button, choice, field, form, h, notice, row, sync, table } from "./dom.js";
import { capital } from "./words.js";

const ROLES = "A viewer may look, play and search. An operator may also judge, name, merge, split, watch and export. An admin may also erase, draw zones and manage accounts.";

export async function accounts() {
  const rows = h("tbody");
  const update = async () => sync(rows, (await api("accounts")).accounts, (each) => each.name, draw);
  const signOut = async (name) => {
    await api(`sessions?${new URLSearchParams({ name })}`, "DELETE");
    notice(`${name || "Everyone"} has been signed out.`, true);
  };
  const remove = async (name) => {
    if (!(await confirmed(`Remove the account ${name}?`, "Remove it", h("p", "Its key stops working at once.")))) return;
    await api(`accounts?${new URLSearchParams({ name })}`, "DELETE");
    await update();
  };
  const draw = ({ name, role }) => row([name, capital(role), h("div.row", button("End sign-ins", () => signOut(name)), button("Remove", () => remove(name), ".bad"))]);
  const add = async (data) => {
    const { name, key } = await api("accounts", "POST", Object.fromEntries(data));
    await update();
    await ask(`The key of ${name}`, h("p", "Copy it now. It cannot be shown again."), field("Key", { value: key, readOnly: true, size: 50 }), h("div.row", cancel("Done")));
  };
  await update();
  const roles = ["viewer", "operator", "admin"].map((each) => [each, capital(each)]);
  return h(
    "section",
    h("h1", "Accounts"),
    h("p.dim", ROLES),
    form(".row", add, field("Name", { name: "name", required: true }), choice("Role", "role", roles), h("button.main", "Add account")),
    table(["Name", "Role", "Actions"], rows),
    h("div.row", button("Sign everyone out", () => signOut(""))),
  );
}
