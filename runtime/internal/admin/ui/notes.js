// Says what is wrong with a connector as a whole, and what happens next. A
// note's hint shows on a closed card, where the state word would not tell of it.
import { setTexts } from "./dom.js";
import { between, duration, moment, plural, whole } from "./format.js";

const holdsShown = 4;

export function notesOn(c, now) {
  const running = c.condition === "running";
  return [
    (c.failure || c.error) && failure(c, now),
    ...(c.outages ?? []).map((o) => outage(c, o)),
    c.troubles && { key: "troubles", tone: "warn", title: "Retrying", cause: c.troubles.join("\n"), hint: running && "retrying" },
    ...c.instances.map((instance, i) => plugin(c, instance, i, now)),
    c.notices && { key: "notices", cause: c.notices.join("\n"), hint: running && "slowed" },
    ["paused", "stopped"].includes(c.state) && { key: "idle", next: `It is ${c.state}, and reads nothing until`, command: `holdfast resume ${c.name}` },
  ].filter(Boolean);
}

export function showNote(parts, { tone = "idle", title, cause, output, next, command }, note) {
  note.dataset.tone = tone;
  setTexts(parts, { title, cause, output, next, command });
}

function failure(c, now) {
  const note = { key: "failure", tone: "bad", title: "Failed", cause: (c.error ?? "") + heldAtFailure(c.held_at_failure ?? []) };
  if (!c.failure) return note;
  const { since, attempts, next_attempt: next, manual } = c.failure;
  note.title = `Failed ${between(since, now)} ago, on ${moment(since)}`;
  const tried = attempts > 0 ? `${plural(attempts, "restart")} so far. ` : "";
  const command = `holdfast restart ${c.name}`;
  if (next) return { ...note, next: `${tried}The next attempt is in ${between(now, next)}. To try at once,`, command };
  if (!manual) return { ...note, next: `${tried}It is trying again now.` };
  return { ...note, next: `${tried}It will not restart by itself. Mend the cause, then`, command };
}

function heldAtFailure(held) {
  const places = held.slice(0, holdsShown).map((p) => `${p.topic}/${p.partition} at offset ${p.hold.offset}`);
  if (held.length > holdsShown) places.push(`and ${whole(held.length - holdsShown)} more`);
  return held.length > 0 ? `\nHeld when it failed: ${places.join(", ")}.` : "";
}

function outage(c, { source, cause, seconds, seconds_left: left }) {
  const until = left === undefined
    ? "They are held for as long as that lasts."
    : `In ${duration(left)}, those still rejected go to the DLQ.`;
  return {
    key: `outage ${source}`, tone: "bad", cause,
    title: `The ${source} has rejected everything for ${duration(seconds)}, so records are held back from the DLQ`,
    next: `${until} If the records are at fault, let them through with`, command: `holdfast skip ${c.name} --held`,
  };
}

// A process that never had to be restarted may still have a last exit: that of a stop that went badly.
function plugin(c, instance, i, now) {
  const down = instance.error && !c.error && c.state !== "stopped";
  const ended = instance.restarts > 0 && instance.last_exit;
  if (!down && !ended) return null;
  const note = { key: `plugin ${i}`, tone: "warn", output: instance.stderr?.join("\n") };
  if (down) return { ...note, title: `Plugin process ${i} is down`, cause: instance.error, hint: "plugin down" };
  const ago = `${between(instance.last_exit_time, now)} ago`;
  return {
    ...note, cause: instance.last_exit, hint: instance.up && `plugin died ${ago}`,
    title: `Plugin process ${i} has had ${plural(instance.restarts, "restart")}, and last ended ${ago}`,
  };
}
