// Says what is wrong with a connector as a whole, and what happens next. A
// note's hint shows on a closed card, where the state word would not tell of it.
import { setTexts } from "./dom.js";
import { between, duration, moment, plural, whole, withWorker } from "./format.js";

const holdsShown = 4;
const notStarted = "it is not started until a reload"; // as in the worker's status.NotStarted

// reportingTasks leaves out silent workers. If that leaves none, as outside a fleet, the connector is its own only task.
export function reportingTasks(c) {
  const tasks = (c.tasks ?? []).filter((task) => !task.silent);
  return tasks.length > 0 ? tasks : [c];
}

export function notesOn(c, now) {
  const running = c.condition === "running";
  const tasks = reportingTasks(c);
  return [
    ...tasks.map((task) => (task.failure || task.error) && failure(task, now)),
    ...tasks.flatMap((task) => (task.outages ?? []).map((o) => outage(task, o))),
    c.differences && { key: "differences", tone: "warn", title: "Its config is not the same on every worker", cause: c.differences.join("\n"), hint: "configs differ" },
    c.troubles && { key: "troubles", tone: "warn", title: "Retrying", cause: c.troubles.join("\n"), hint: running && "retrying" },
    ...tasks.flatMap((task) => (task.instances ?? []).map((instance, i) => plugin(task, instance, i, now))),
    c.notices && { key: "notices", cause: c.notices.join("\n"), hint: running && "slowed" },
    ["paused", "stopped"].includes(c.state) && { key: "idle", next: `It is ${c.state}, and reads nothing until`, command: `holdfast resume ${c.name}` },
  ].filter(Boolean);
}

export function showNote(parts, { tone = "idle", title, cause, output, next, command }, note) {
  note.dataset.tone = tone;
  setTexts(parts, { title, cause, output, next, command });
}

function failure(c, now) {
  const failed = withWorker("Failed", c.worker);
  const note = { key: failed, tone: "bad", title: failed, cause: (c.error ?? "") + heldAtFailure(c.held_at_failure ?? []) };
  if (!c.failure) return note;
  const { since, attempts, next_attempt: next, manual } = c.failure;
  note.title = `${failed}${c.worker ? "," : ""} ${between(since, now)} ago, on ${moment(since)}`;
  const tried = attempts > 0 ? `${plural(attempts, "restart")} so far. ` : "";
  const command = c.error?.includes(notStarted) ? "holdfast reload" : `holdfast restart ${c.name}`;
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
    key: `outage ${source} ${c.worker}`, tone: "bad", cause,
    title: `The ${source} has ${withWorker("rejected everything", c.worker)} for ${duration(seconds)}, so records are held back from the DLQ`,
    next: `${until} If the records are at fault, let them through with`, command: `holdfast skip ${c.name} --held`,
  };
}

// A process that never had to be restarted may still have a last exit: that of a stop that went badly.
function plugin(c, instance, i, now) {
  const down = instance.error && !c.error && c.state !== "stopped";
  const ended = instance.restarts > 0 && instance.last_exit;
  if (!down && !ended) return null;
  const process = withWorker(`Plugin process ${i}`, c.worker);
  const note = { key: process, tone: "warn", output: instance.stderr?.join("\n") };
  if (down) return { ...note, title: `${process} is down`, cause: instance.error, hint: "plugin down" };
  const ago = `${between(instance.last_exit_time, now)} ago`;
  return {
    ...note, cause: instance.last_exit, hint: instance.up && `plugin died ${ago}`,
    title: `${process} has had ${plural(instance.restarts, "restart")}, and last ended ${ago}`,
  };
}
