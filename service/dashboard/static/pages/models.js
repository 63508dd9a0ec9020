// The versions of the model, and the trainer at work.

import { call, get } from "../api.js";
import { chart, sweepCharts } from "../charts.js";
import { badge, button, card, columns, el, figures, fill, heading, note, table } from "../elements.js";
import { ago, count, decimal } from "../format.js";
import { NO_MODEL } from "../lists.js";

const POLL_MILLISECONDS = 1000;
const PREDICTORS = {
  model: "This version",
  biases: "Biases alone",
  mean: "Overall mean",
  popularity: "Bestsellers",
  trending: "Trending",
};
const MEASURES = { rmse: "RMSE", mae: "MAE", ndcg: "NDCG", recall: "Recall" };
const SPLITS = {
  time: "Measured on a replay of the latest events, with a model of those before them.",
  random: "Measured on events that were held out at random.",
};

export async function modelsPage({ status, id }) {
  const [summary, activity, history] = [el("div"), el("div.activity", { role: "status" }), el("div.stack")];
  const act = (address) => () => call("POST", address).then(update);
  const release = button("Release the pin", act("admin/release"));
  let drawn;

  async function update(now) {
    release.hidden = !now.pinned;
    fill(summary, overview(now));
    fill(activity, progress(now));
    const state = [now.model_version, now.pinned, now.last_training?.finished_at].join();
    if (state === drawn) return;
    const { versions } = await get("admin/models");
    drawn = state;
    const chosen = versions.find((one) => (id ? String(one.version) === id : one.active)) ?? versions[0];
    fill(
      history,
      chosen ? [versionTable(versions, now, act), details(chosen)] : card("Versions", note(NO_MODEL)),
    );
    if (history.isConnected) sweepCharts();
  }

  async function follow() {
    if (!history.isConnected) return;
    await get("status")
      .then(update)
      .finally(() => setTimeout(follow, POLL_MILLISECONDS));
  }

  await update(status);
  setTimeout(follow, POLL_MILLISECONDS);
  const title = heading("Models", "Each training is measured on events that it did not see.");
  return [
    el("div.toolbar", title, release, button("Train now", act("admin/train"), "primary")),
    summary,
    activity,
    history,
  ];
}

const overview = (status) =>
  figures({
    "Active version": status.model_version ?? "None",
    Trained: status.trained_at ? ago(status.trained_at) : "Never",
    "Events since": count(status.untrained_events),
    Trainer: status.training ? "Training" : status.trainer_running ? "Waiting" : "Not running",
  });

function progress({ training, training_requested, trainer_running, last_training, pinned }) {
  if (training) {
    const bar = el("progress", { ariaLabel: training.stage });
    if (training.share_done) bar.value = training.share_done;
    return [training.stage, bar];
  }
  if (training_requested && !trainer_running)
    return "A training is requested. It waits for a trainer: run penchant trainer.";
  if (last_training?.outcome === "failed") return `The last training failed: ${last_training.detail}`;
  if (training_requested) return "A training is requested.";
  return pinned && "A rollback is pinned. New versions are trained, but none serves until you release it.";
}

function versionTable(versions, status, act) {
  const state = (one) => [
    one.active && badge(status.pinned ? "Active, pinned" : "Active", "accent"),
    one.objection && badge("Refused", "warning"),
    one.damage && badge("Damaged", "warning"),
    one.pruned && badge("Pruned"),
    !(one.active || one.pruned) &&
      button(
        one.version < status.model_version ? "Roll back" : "Activate",
        act(`admin/models/${one.version}/activate`),
        "small",
      ),
  ];
  const beside = ({ metrics }, measure, baseline) => [
    decimal(metrics.model?.[measure], 3),
    el("span.baseline", decimal(metrics[baseline]?.[measure], 3)),
  ];
  const lines = versions.map((one) => [
    el("a", { href: `#/models/${one.version}` }, `Version ${one.version}`),
    state(one),
    beside(one, "rmse", "biases"),
    beside(one, "ndcg", "popularity"),
    one.split === "time" ? "Replay" : "Random",
    count(one.ratings),
    `${decimal(one.seconds, 1)} s`,
    ago(one.trained_at),
  ]);
  const measures = ["RMSE / biases", "NDCG@10 / bestsellers", "Split"];
  const header = ["Version", "State", ...measures, "Ratings", "Took", "Trained"];
  return card("Versions", table("Versions", header, lines));
}

function details(one) {
  const { version, settings, split, metrics, curves, objection, damage } = one;
  const lines = Object.entries(PREDICTORS)
    .filter(([name]) => metrics[name])
    .map(([name, title]) => [
      title,
      ...Object.keys(MEASURES).map((measure) => decimal(metrics[name][measure], 3)),
    ]);
  const algorithm = curves.length ? settings.algorithm.toUpperCase() : "No ratings";
  return [
    card(
      [`Version ${version} beside the baselines`, badge(algorithm)],
      objection && note(`Refused: ${objection}`),
      damage && note(`Damaged: ${damage}`),
      lines.length
        ? [
            table("Held-out metrics", ["Predictor", ...Object.values(MEASURES)], lines),
            note(SPLITS[split]),
            note("Lower is better for RMSE and MAE, higher for NDCG and recall, which judge lists of ten."),
          ]
        : note("There were too few events to hold any out."),
      !curves.length && note("It was trained on seen events alone, so it makes lists and predicts no ratings."),
    ),
    curves.length > 0 && ensemble(one),
  ];
}

function ensemble({ settings, curves, member_weights }) {
  const members = member_weights.map((_, index) => `Member ${index + 1}`);
  const learning = chart("line", "Each member's training RMSE by iteration", {
    labels: Array.from({ length: Math.max(...curves.map((curve) => curve.length)) }, (_, index) => index + 1),
    series: Object.fromEntries(curves.map((curve, index) => [members[index], curve])),
    x: { text: "Iteration" },
    y: { text: "Training RMSE" },
  });
  const weights = chart(
    "bar",
    `Member weights: ${member_weights.map((weight) => decimal(weight, 2)).join(", ")}`,
    {
      labels: members,
      series: { Weight: member_weights },
    },
  );
  return columns(
    card("Learning curves", learning),
    card(
      "Member weights",
      weights,
      settings.algorithm === "dwbmf" &&
        note("DWBMF starts from these, and weighs its members anew for each prediction."),
    ),
  );
}
