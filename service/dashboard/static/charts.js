// Chart.js in the page's colours.

import { el } from "./elements.js";

const colour = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`);

/** Free the charts that have left the page. */
export function sweepCharts() {
  for (const old of Object.values(Chart.instances)) if (!old.canvas.isConnected) old.destroy();
}

/** `series` maps each name to its values. `x` and `y` are Chart.js scale options, with `text` as the title. */
export function chart(type, description, { labels, series, x = {}, y = {}, ...options }) {
  Chart.defaults.color = colour("muted");
  Chart.defaults.font.family = getComputedStyle(document.body).fontFamily;
  const datasets = Object.entries(series).map(([label, data], index) => {
    const own = colour(`series-${index % 4}`);
    return { label, data, borderColor: own, backgroundColor: own };
  });
  const axis = ({ text, ticks, ...rest }, hasGrid) => ({
    title: { display: Boolean(text), text },
    grid: { display: hasGrid, color: colour("line") },
    border: { display: false },
    ticks: { maxRotation: 0, maxTicksLimit: hasGrid ? 6 : 11, autoSkipPadding: 14, ...ticks },
    ...rest,
  });
  const sideways = options.indexAxis === "y";
  const canvas = el("canvas", { role: "img", ariaLabel: description });
  const frame = el("div.chart", canvas);
  new Chart(canvas, {
    type,
    data: { labels, datasets },
    options: {
      locale: "en",
      animation: false,
      maintainAspectRatio: false,
      interaction: { intersect: false, mode: "index", axis: sideways ? "y" : "x" },
      datasets: { bar: { borderRadius: 3, maxBarThickness: 56 }, line: { borderWidth: 2, pointRadius: 0 } },
      plugins: {
        legend: { display: datasets.length > 1, position: "bottom", labels: { boxWidth: 10, boxHeight: 10 } },
      },
      scales: { x: axis(x, sideways), y: axis(y, !sideways) },
      ...options,
    },
  });
  return frame;
}
