// The shape of the data and of the answers.

import { get } from "../api.js";
import { chart } from "../charts.js";
import { card, columns, figures, heading, note } from "../elements.js";
import { count, counted, decimal, percent, SOURCES } from "../format.js";

const DAY_MILLISECONDS = 86_400_000;
const sum = (numbers) => numbers.reduce((total, number) => total + number, 0);

export async function dataPage() {
  const data = await get("statistics");
  const answers = sum(Object.values(data.sources));
  return [
    heading("Data", "What is stored, and what this server has answered since it started."),
    figures({
      Ratings: count(data.ratings),
      Users: count(data.users),
      Items: count(data.items),
      Fallbacks: answers ? percent(1 - (data.sources.personal ?? 0) / answers) : "–",
      "Live RMSE": decimal(data.live_rmse, 3),
    }),
    columns(
      card("Ratings over time", overTime(data.by_day)),
      card("Ratings by value", byValue(data.by_rating)),
      card("The long tail", longTail(data.long_tail)),
      card("What answers rest on", sources(data), liveError(data)),
    ),
  ];
}

function overTime(days) {
  if (!days.length) return note("No rating has a date.");
  const [first, last] = [days[0], days.at(-1)].map(({ day }) => Date.parse(day));
  const span = (last - first) / DAY_MILLISECONDS;
  // A period is named by the start of an ISO date.
  const [period, length] = span > 3000 ? ["year", 4] : span > 120 ? ["month", 7] : ["day", 10];
  const totals = new Map();
  for (let time = first; time <= last; time += DAY_MILLISECONDS) {
    totals.set(new Date(time).toISOString().slice(0, length), 0);
  }
  for (const { day, ratings } of days)
    totals.set(day.slice(0, length), totals.get(day.slice(0, length)) + ratings);
  return chart("bar", `Ratings by ${period}, from ${days[0].day} to ${days.at(-1).day}`, {
    labels: [...totals.keys()],
    series: { Ratings: [...totals.values()] },
    y: { text: `Ratings a ${period}`, ticks: { precision: 0 } },
  });
}

function byValue(bins) {
  if (!bins.length) return note("There are no ratings.");
  return chart(
    "bar",
    `Ratings by value: ${bins.map((bin) => `${count(bin.ratings)} of ${bin.rating}`).join(", ")}`,
    {
      labels: bins.map((bin) => bin.rating),
      series: { Ratings: bins.map((bin) => bin.ratings) },
      y: { text: "Ratings", ticks: { precision: 0 } },
    },
  );
}

function longTail(groups) {
  if (!groups.length) return note("There are no ratings.");
  const items = sum(groups.map((group) => group.items));
  const head = Math.ceil(items / 10);
  const points = [];
  let rank = 0;
  let inHead = 0;
  for (const group of groups.toReversed()) {
    inHead += group.ratings * Math.max(0, Math.min(group.items, head - rank));
    points.push({ x: rank + 1, y: group.ratings }, { x: (rank += group.items), y: group.ratings });
  }
  const share = percent(inHead / sum(groups.map((group) => group.items * group.ratings)));
  const summary = `${share} of all ratings go to the top ${counted(head, "item")} of ${count(items)}.`;
  const axes = {
    x: {
      type: "linear",
      text: "Items, the most rated first",
      max: items,
      ticks: { precision: 0, includeBounds: false },
    },
    y: { text: "Ratings", beginAtZero: true, ticks: { precision: 0 } },
  };
  return [chart("line", summary, { series: { Ratings: points }, ...axes }), note(summary)];
}

function sources(data) {
  const found = Object.entries(data.sources).sort(([, one], [, other]) => other - one);
  if (!found.length) return note("Nobody has asked for a user's prediction or list yet.");
  const labels = found.map(([source]) => SOURCES[source]);
  return chart(
    "bar",
    `Answers by source: ${found.map(([source, n]) => `${SOURCES[source]} ${n}`).join(", ")}`,
    {
      labels,
      series: { Answers: found.map(([, answers]) => answers) },
      indexAxis: "y",
      x: { text: "Answers", ticks: { precision: 0 } },
    },
  );
}

const liveError = ({ live_samples }) =>
  note(
    live_samples
      ? `The live RMSE compares ${counted(live_samples, "incoming rating")} with what was predicted just before.`
      : "The live RMSE appears once new ratings arrive through the API.",
  );
