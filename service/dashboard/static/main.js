// Shows the page that the address names. An id stands after the #, where no server's log sees it.

import { get, latest, Refusal, savedKey } from "./api.js";
import { sweepCharts } from "./charts.js";
import { fill } from "./elements.js";
import { dataPage } from "./pages/data.js";
import { itemsPage } from "./pages/items.js";
import { modelsPage } from "./pages/models.js";
import { firstStepsPage, keyPage } from "./pages/start.js";
import { tryPage } from "./pages/try.js";
import { usersPage } from "./pages/users.js";

const PAGES = { try: tryPage, users: usersPage, items: itemsPage, models: modelsPage, data: dataPage };
const main = document.querySelector("main");
const problem = document.querySelector("#problem");
const forgetKey = document.querySelector("#forget-key");

function report(error) {
  problem.textContent = error.message;
  problem.hidden = false;
}

async function build() {
  const [, wanted, id] = location.hash.split("/");
  const name = Object.hasOwn(PAGES, wanted) ? wanted : "try";
  for (const link of document.querySelectorAll("nav a")) {
    link.ariaCurrent = link.hash === `#/${name}` ? "page" : null;
    if (link.ariaCurrent) document.title = `${link.textContent} · Penchant`;
  }
  problem.hidden = true;
  forgetKey.hidden = !savedKey.get();
  try {
    const [status, { items }] = [await get("status"), await get("items?limit=1")];
    document.querySelector("#synthetic").hidden = !status.synthetic;
    if (!items.length) return firstStepsPage(status, show);
    return await PAGES[name]({ status, id: id && decodeURIComponent(id), mostRated: items[0], reload: show });
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    if (error.status !== 401 || savedKey.get()) report(error);
    return [401, 403].includes(error.status) ? keyPage(show) : [];
  }
}

const show = latest(build, (page) => {
  fill(main, page);
  sweepCharts();
  (main.querySelector("[autofocus]") ?? main).focus({ preventScroll: true });
});

addEventListener("hashchange", () => show().then(() => scrollTo(0, 0)));
addEventListener("unhandledrejection", (event) => {
  report(event.reason);
  if (event.reason instanceof Refusal) event.preventDefault();
});
addEventListener("click", () => (problem.hidden = true), { capture: true });
// Charts are drawn in the colours of the moment.
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", show);
forgetKey.onclick = () => {
  savedKey.forget();
  show();
};
show();
