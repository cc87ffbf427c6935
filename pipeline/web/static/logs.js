// The log of decisions, and the audit log.

import { api } from "./api.js";
import { undo } from "./dialogs.js";
import { button, h, row, table } from "./dom.js";
import { liveList, may } from "./site.js";
import { capital, when } from "./words.js";

async function log(heading, columns, options) {
  const rows = h("tbody");
  return h("section", h("h1", heading), table(columns, rows), await liveList(rows, { step: 100, ...options }));
}

export const edits = () =>
  log("Edits", ["When", "Who", "What", "State"], {
    load: async (items, limit) => (await api(`decisions?limit=${limit}&before=${items.at(-1)?.decision ?? 0}`)).decisions,
    keyOf: (each) => each.decision,
    draw({ decision, time, who, words, state }) {
      const undoing = state === "standing" && may("operator") && button("Undo", () => undo(decision), "", { ariaLabel: `Undo decision ${decision}` });
      return row([when(time), who, [h("span.dim", `${decision}. `), words], undoing || capital(state)]);
    },
    whenEmpty: "Nobody has judged, merged, split or named anyone yet.",
  });

export const audit = () =>
  log("Audit log", ["When", "Who", "What"], {
    load: async (items, limit) => (await api(`audit?limit=${limit}&before=${items.at(-1)?.key ?? ""}`)).entries,
    keyOf: (each) => each.key,
    draw: ({ time, who, words }) => row([when(time), who, words]),
    whenEmpty: "Nobody has searched, exported or changed anything yet.",
  });
