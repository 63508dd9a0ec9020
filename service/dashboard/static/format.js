// Numbers and times as people read them.

export const count = (number) => number.toLocaleString("en");
export const counted = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;
export const decimal = (number, places) => number?.toFixed(places) ?? "–";
export const percent = (share) => share.toLocaleString("en", { style: "percent", maximumFractionDigits: 1 });
export const day = (time) =>
  time ? new Date(time).toLocaleDateString("en", { dateStyle: "medium" }) : "No date";

export function ago(time) {
  const seconds = (Date.now() - new Date(time)) / 1000;
  const [unit, length] =
    Object.entries({ day: 86400, hour: 3600, minute: 60 }).find(([, n]) => seconds >= n) ?? [];
  return unit ? `${counted(Math.floor(seconds / length), unit)} ago` : "just now";
}

export const SOURCES = {
  personal: "Personal",
  popular: "Popular",
  item_average: "Item's average",
  user_average: "User's average",
  global_average: "Overall average",
  co_rating: "Chosen by the same people",
  content: "Like title or categories",
  no_model: "No model",
};
