// Puts numbers and times into words.

export const whole = new Intl.NumberFormat("en", { maximumFractionDigits: 0 }).format;

export const plural = (count, noun) => `${whole(count)} ${noun}${count === 1 ? "" : "s"}`;

export function duration(seconds) {
  if (seconds < 10) return `${Math.max(seconds, 0).toFixed(1)}\xa0s`;
  if (seconds < 120) return `${Math.round(seconds)}\xa0s`;
  if (seconds < 7200) return `${Math.round(seconds / 60)}\xa0min`;
  if (seconds < 172800) return `${Math.round(seconds / 3600)}\xa0h`;
  return `${Math.round(seconds / 86400)}\xa0days`;
}

// between takes two of the worker's times. The browser's clock may be wrong, so
// it is never compared with the worker's.
export const between = (earlier, later) => duration((Date.parse(later) - Date.parse(earlier)) / 1000);

export const moment = (time) => new Date(time).toLocaleString([], { month: "short", day: "numeric", hour: "2-digit", minute: "2-digit", second: "2-digit", timeZoneName: "short" });

export const rate = (perSecond) => (perSecond > 0 && perSecond < 10 ? perSecond.toFixed(1) : whole(perSecond));

// onWorker is empty outside a fleet, where a worker has no name.
export const onWorker = (name) => (name ? `on ${name}` : "");

export const withWorker = (text, name) => `${text} ${onWorker(name)}`.trimEnd();

export function size(bytes) {
  const units = ["B", "KiB", "MiB", "GiB", "TiB"];
  const power = Math.min(Math.floor(Math.log2(Math.max(bytes, 1)) / 10), units.length - 1);
  return `${whole(bytes / 1024 ** power)}\xa0${units[power]}`;
}

// lagTexts takes a connector or a partition.
export function lagTexts({ lag, lag_age_seconds: age, lag_stale: stale, lag_of_group: ofGroup }) {
  if (age === null) return { lag: "unknown", lagAge: "" };
  const remarks = [ofGroup && "group", stale && `${duration(age)} old`].filter(Boolean);
  return { lag: whole(lag), lagAge: remarks.length > 0 ? `(${remarks.join(", ")})` : "" };
}
