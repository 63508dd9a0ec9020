// Lists that several pages show.

import { get, latest, path } from "./api.js";
import { badge, button, card, el, fill, itemLink, nameOf, row, rows } from "./elements.js";
import { counted, day, decimal, SOURCES } from "./format.js";

export const NO_MODEL = "There is no model yet. The trainer makes one within seconds of the first event.";

// Each reason before the item that it rests on, and where the list names none.
const BEFORE_CAUSE = { history: "Because of ", content: "Resembles " };
const REASONS = {
  history: "Goes with earlier picks",
  content: "Resembles earlier picks",
  trend: "Trending",
  popular: "Popular",
};

export const given = (rating) => el("span.rating", `★ ${rating}`);
export const predicted = (rating) =>
  rating !== null && el("span.predicted", { title: "Predicted rating" }, decimal(rating, 1));

export const itemSummary = (entry) =>
  [...entry.categories, counted(entry.rating_count, "rating")].join(" · ");

/** Why an item is in a list that was asked for with `explain`. */
export function reason(entry) {
  const [cause] = entry.because ?? [];
  if (!cause) return REASONS[entry.reason];
  return [
    BEFORE_CAUSE[entry.reason],
    el("b", nameOf(cause)),
    cause.rating === null ? ", seen" : `, rated\u00a0${cause.rating}`,
  ];
}

/** The card of a user's or a visitor's list, with each item drawn by `line`. */
export function listCard(title, { items, source }, line) {
  const ifNone = source === "no_model" ? NO_MODEL : "Nothing is left to recommend.";
  return card(
    [title, badge(SOURCES[source], source === "personal" ? "accent" : "plain")],
    rows(items.map(line), ifNone, "ol"),
  );
}

export const listed = (entry, details) => row(itemLink(entry), details, predicted(entry.rating));

/** A search field, and below it the items that it finds, each drawn by `line`. */
export async function itemSearch(limit, line) {
  const results = el("div");
  const search = latest(
    (words) => get(path`items?q=${words}&limit=${limit}`),
    ({ items }) => fill(results, rows(items.map(line), "No title or id matches.")),
  );
  const label = "Search titles";
  const field = el("input", { type: "search", placeholder: label, ariaLabel: label, maxLength: 256 });
  field.oninput = () => search(field.value);
  await search("");
  return [field, results];
}

/** Ratings, a page at a time. `address` ends in a query, and `link` draws the other side of each. */
export async function ratingPages(address, link) {
  const lines = [];
  const holder = el("div");
  async function load(cursor) {
    const page = await get(address + path`&limit=10&cursor=${cursor}`);
    lines.push(...page.ratings.map((one) => row(link(one), day(one.rated_at), given(one.rating))));
    const more = page.next_cursor && button("Show more", () => load(page.next_cursor));
    if (more) more.addEventListener("click", () => (more.disabled = true));
    fill(holder, rows(lines, "No ratings."), more);
    if (cursor) lines.at(-page.ratings.length)?.querySelector("a").focus();
  }
  await load("");
  return holder;
}
