// A user's ratings beside their list.

import { get, path } from "../api.js";
import { card, columns, el, heading, itemLink, nameOf, question, userLink } from "../elements.js";
import { listCard, listed, ratingPages, reason } from "../lists.js";

export async function usersPage({ id, mostRated }) {
  const open = (user) => (location.hash = path`#/users/${user}`);
  return [
    heading("Users", "What somebody has rated, and what they would be shown next."),
    question({ placeholder: "User id", value: id ?? "" }, "Look up", open),
    await (id ? profile(id) : examples(mostRated)),
  ];
}

async function examples(item) {
  const { ratings } = await get(path`items/-/ratings?item=${item.item}&limit=24`);
  const links = ratings.map(({ user }) => userLink(user));
  return links.length ? card(`Or pick somebody who rated ${nameOf(item)}`, el("div.chips", links)) : null;
}

async function profile(user) {
  const [ratings, list] = await Promise.all([
    ratingPages(path`users/-/ratings?user=${user}`, itemLink),
    get(path`recommend/-?user=${user}&explain=true`),
  ]);
  const line = (entry) => listed(entry, reason(entry));
  return columns(card("Their ratings", ratings), listCard("Their list", list, line));
}
