// The catalogue, and one item's ratings beside its neighbours.

import { call, get, path } from "../api.js";
import {
  badge,
  button,
  card,
  columns,
  el,
  heading,
  itemLink,
  nameOf,
  row,
  rows,
  userLink,
} from "../elements.js";
import { SOURCES } from "../format.js";
import { itemSearch, itemSummary, listed, predicted, ratingPages } from "../lists.js";

export const itemsPage = ({ id, reload }) => (id ? oneItem(id, reload) : catalogue());

const hiddenBadge = (entry) => entry.hidden && badge("Hidden", "warning");

async function catalogue() {
  const line = (entry) =>
    row(itemLink(entry), itemSummary(entry), hiddenBadge(entry), predicted(entry.rating));
  return [
    heading("Items", "The most rated come first, each with any rating predicted for a newcomer."),
    el("section.card", await itemSearch(20, line)),
  ];
}

const rater = ({ user }) => [el("span.details", "User "), userLink(user)];

async function oneItem(id, reload) {
  const [entry, ratings, similar] = await Promise.all([
    get(path`items/-?item=${id}`),
    ratingPages(path`items/-/ratings?item=${id}`, rater),
    get(path`similar/-?item=${id}`),
  ]);
  const toggle = () => call("PATCH", "items", [{ item: id, hidden: !entry.hidden }]).then(reload);
  const attributes = Object.entries(entry.attributes).map(
    ([name, value]) => ` · ${name}: ${JSON.stringify(value)}`,
  );
  const neighbours = similar.items.map((one) => listed(one, SOURCES[one.source ?? similar.source]));
  return [
    el(
      "div.toolbar",
      heading(
        [nameOf(entry), hiddenBadge(entry)],
        "Id ",
        el("code", id),
        " · ",
        itemSummary(entry),
        attributes,
      ),
      button(entry.hidden ? "Show in lists again" : "Hide from all lists", toggle),
    ),
    columns(card("Its ratings", ratings), card("Its neighbours", rows(neighbours, "None yet.", "ol"))),
  ];
}
