// What stands in for every page until there is a key, and until there is data.

import { savedKey } from "../api.js";
import { button, card, el, heading, note, question } from "../elements.js";

const code = (text) => el("code", text);
const command = (...lines) => el("pre", { tabIndex: 0 }, lines.join("\n"));

export function keyPage(reload) {
  const field = { type: "password", placeholder: "API key", autofocus: true, pattern: "[ -~]+" };
  const unlock = (key) => {
    savedKey.set(key.trim());
    reload();
  };
  return el(
    "div.narrow",
    heading("Enter your API key", "It stays in this tab, and is forgotten when the tab closes."),
    el(
      "section.card",
      question(field, "Continue", unlock),
      note(
        "The main key is ",
        code("PENCHANT_API_KEY"),
        ", or else in the file ",
        code("api-key"),
        " in the data folder.",
      ),
      note("A ", code("read"), " key shows all but the models. Hiding an item needs ", code("write"), "."),
    ),
  );
}

export function firstStepsPage(status, reload) {
  const rating = `{"user": "ann", "item": "dune", "rating": ${status.scale.high}}`;
  return el(
    "div.narrow",
    heading("No events yet", "Give Penchant ratings or seen events, and it trains a model by itself within seconds."),
    card(
      "Import a file",
      note(
        "CSV, JSON, Parquet or a workbook, with a user, an item and a rating in each row. Titles are optional.",
      ),
      command("penchant import ratings.csv", "penchant import titles.csv --items"),
    ),
    card(
      "Or send a rating",
      command(
        `curl ${new URL("ratings", location)} \\`,
        ...(savedKey.get() ? ['  -H "Authorization: Bearer $KEY" \\'] : []),
        '  -H "Content-Type: application/json" \\',
        `  -d '${rating}'`,
      ),
    ),
    card(
      "Or look around first",
      note("The demo has generated ratings."),
      command("penchant serve --demo --port 8001"),
    ),
    button("Check again", reload, "primary"),
  );
}
