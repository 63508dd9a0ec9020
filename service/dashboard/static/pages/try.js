// A visitor's list. The ratings live in this page alone.

import { call, latest } from "../api.js";
import { button, card, columns, el, fill, heading, nameOf, row } from "../elements.js";
import { given, itemSearch, itemSummary, listCard, predicted, reason } from "../lists.js";

const STARS = [1, 2, 3, 4, 5];
const ratings = new Map();

export async function tryPage({ status: { scale } }) {
  const isStarScale = scale.high === 5 && scale.low >= 0 && scale.low <= 1;
  const worth = (stars) => (isStarScale ? stars : scale.low + ((stars - 1) / 4) * (scale.high - scale.low));
  const mine = el("div.chips");
  const list = el("div", { id: "your-list", tabIndex: -1 });
  let shown = null;

  function starsFor(entry) {
    const buttons = STARS.map((stars) =>
      el("button", { ariaLabel: `${stars} of 5`, onclick: () => rate(entry, stars) }, "★"),
    );
    const group = el(
      "div.stars",
      { role: "group", ariaLabel: `Rate ${nameOf(entry)}`, item: entry.item },
      buttons,
    );
    return light(group);
  }

  function light(group) {
    const chosen = ratings.get(group.item)?.stars ?? 0;
    [...group.children].forEach((star, index) => {
      star.classList.toggle("lit", index < chosen);
      star.ariaPressed = index + 1 === chosen;
    });
    return group;
  }

  /** The same stars again take the rating back. */
  function rate(entry, stars) {
    if (ratings.get(entry.item)?.stars === stars) ratings.delete(entry.item);
    else ratings.set(entry.item, { entry, stars });
    return update();
  }

  function startAgain() {
    ratings.clear();
    return update();
  }

  function chip({ entry, stars }) {
    const options = {
      ariaLabel: `Take back the rating of ${nameOf(entry)}`,
      onclick: () => rate(entry, stars),
    };
    return el("button.chip", options, el("span", nameOf(entry)), given(worth(stars)), "×");
  }

  function line(entry) {
    const made = row(nameOf(entry), reason(entry), predicted(entry.rating), starsFor(entry));
    made.classList.toggle("new", shown !== null && !shown.has(entry.item));
    return made;
  }

  const update = latest(
    () => {
      const rated = [...ratings].map(([item, { stars }]) => ({ item, rating: worth(stars) }));
      return call("POST", "recommend", { ratings: rated, explain: true });
    },
    (answer) => {
      const focused = document.activeElement;
      const chips = [[...ratings.values()].map(chip), button("Start again", startAgain, "quiet")];
      fill(mine, ratings.size ? chips : null);
      fill(list, listCard("Your list", answer, line));
      shown = new Set(answer.items.map((entry) => entry.item));
      document.querySelectorAll(".stars").forEach(light);
      if (!focused.isConnected) list.focus({ preventScroll: true });
    },
  );

  // Where the list stands below the search, it has to stay in sight.
  const found = (entry) => row(nameOf(entry), itemSummary(entry), starsFor(entry));
  const [search] = await Promise.all([itemSearch(innerWidth < 900 ? 4 : 8, found), update()]);
  return [
    heading(
      "Try it",
      "Rate a few items, and watch the list change with each one. Any figures are predicted ratings. Nothing is stored.",
    ),
    columns(card("Rate what you know", search, mine), list),
  ];
}
