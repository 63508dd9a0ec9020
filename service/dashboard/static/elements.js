// Building blocks. Text enters the page only as text nodes, so no title or id can become markup.

import { path } from "./api.js";

/** Make an element: el("p.note", { title: "…" }, children). Children that are false or null are skipped. */
export function el(name, ...parts) {
  const [tag, ...classes] = name.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes);
  if (parts[0]?.constructor === Object) Object.assign(element, parts.shift());
  return fill(element, parts);
}

export function fill(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter((child) => child || child === 0));
  return element;
}

export const note = (...text) => el("p.note", text);
export const badge = (text, tone = "plain") => el(`span.badge.${tone}`, text);
export const button = (text, onclick, look = "plain") =>
  el(`button.${look}`, { type: "button", onclick }, text);
export const card = (title, ...content) => el("section.card", el("h2", title), content);
export const columns = (...cards) => el("div.columns", cards);
export const heading = (title, ...lead) => el("div.heading", el("h1", title), note(lead));

export const nameOf = (entry) => entry.title || entry.item;
export const itemLink = (entry) => el("a", { href: path`#/items/${entry.item}` }, nameOf(entry));
export const userLink = (user) => el("a", { href: path`#/users/${user}` }, user);

/** A line of a list: a name with details below it, and something at its end. */
export const row = (name, details, ...end) =>
  el("li", el("div.what", el("div.name", name), el("div.details", details)), end);

export const rows = (lines, ifNone, tag = "ul") => (lines.length ? el(`${tag}.rows`, lines) : note(ifNone));

export const figures = (values) =>
  el(
    "dl.figures",
    Object.entries(values).map(([name, value]) => el("div", el("dt", name), el("dd", value))),
  );

export function table(label, header, lines) {
  const titles = el(
    "tr",
    header.map((title) => el("th", { scope: "col" }, title)),
  );
  const body = lines.map((cells) =>
    el(
      "tr",
      cells.map((cell) => el("td", cell)),
    ),
  );
  const options = { tabIndex: 0, role: "region", ariaLabel: label };
  return el("div.scrolls", options, el("table", el("thead", titles), el("tbody", body)));
}

/** A form of one field, which hands its text to `submit`. */
export function question(field, action, submit) {
  const input = el("input", { required: true, autocomplete: "off", ariaLabel: field.placeholder, ...field });
  const onsubmit = (event) => {
    event.preventDefault();
    submit(input.value);
  };
  return el("form.question", { onsubmit }, input, el("button.primary", action));
}
