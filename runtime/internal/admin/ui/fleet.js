// Shows the workers of a fleet, and what is wrong beyond any one connector.
import { fill, setText, setTexts } from "./dom.js";
import { duration, lagTexts, onWorker, plural, rate, whole } from "./format.js";
import { showNote } from "./notes.js";
import { toneOf } from "./summary.js";

const problemsShown = 8;
const byId = (id) => document.getElementById(id);

// showFleet returns a phrase for each trouble, to go in the headline.
export function showFleet(worker) {
  const fleet = worker?.fleet;
  const members = fleet?.workers ?? [];
  const notes = [unreachable(fleet), silence(members, fleet?.error), problems(fleet ? members : [{ problems: worker?.problems }])].filter(Boolean);
  fill(byId("troubles"), "note", notes, (note) => note.key, showNote);

  byId("fleet").hidden = !fleet;
  setText(byId("fleetName"), fleet ? `Fleet ${fleet.name}` : "");
  const mixed = new Set(members.map((m) => m.version)).size > 1;
  fill(byId("members"), "member", members.toSorted((a, b) => b.silent - a.silent), (m) => m.worker, (parts, m) => {
    const self = m.worker === fleet.self;
    const age = m.silent ? `silent for ${duration(m.age_seconds)}` : `${duration(m.age_seconds)} ago`;
    parts.name.dataset.tone = m.silent ? "bad" : fleet.error ? "warn" : "good";
    setTexts(parts, { name: m.worker, about: [self ? "this one" : age, mixed && m.version].filter(Boolean).join(" · ") });
  });
  return [...notes.map((note) => note.phrase), ...(fleet?.differing ? ["configs differ"] : [])];
}

function unreachable(fleet) {
  return fleet?.error && {
    key: "topic", tone: "bad", phrase: "fleet out of reach", cause: fleet.error,
    title: `${fleet.self} cannot use the topic ${fleet.topic}`, next: "What it tells of the other workers may be old.",
  };
}

// To a worker that is cut off, all others seem silent.
function silence(members, cutOff) {
  const silent = members.filter((m) => m.silent);
  const phrase = `${plural(silent.length, "worker")} silent`;
  return silent.length > 0 && {
    key: "silent", tone: "bad", phrase, title: silent.map((m) => `${m.worker} has been silent for ${duration(m.age_seconds)}`).join("; "),
    next: `The figures leave a silent worker out${cutOff ? ", though it may be well." : ". Check that it runs and reaches Kafka."}`,
  };
}

// A problem is listed once, however many workers have it.
function problems(members) {
  const workersOf = new Map();
  for (const m of members.filter((m) => !m.silent)) {
    for (const { file, line, path, message } of m.problems ?? []) {
      const text = [line > 0 ? `${file}:${line}` : file, path, message].filter(Boolean).join(": ");
      workersOf.set(text, [...(workersOf.get(text) ?? []), m.worker]);
    }
  }
  const lines = [...workersOf].map(([text, workers]) => [onWorker(workers.join(", ")), text].filter(Boolean).join(": "));
  const phrase = plural(lines.length, "config problem");
  if (lines.length > problemsShown) lines.push(`and ${whole(lines.splice(problemsShown).length)} more, which holdfast status lists`);
  return lines.length > 0 && {
    key: "problems", tone: "bad", phrase, title: phrase, cause: lines.join("\n"),
    next: "The connectors concerned are left as they were, or not started. Mend the cause, then", command: "holdfast reload",
  };
}

// showTasks gives a connector's card a row for each worker.
export function showTasks(parts, tasks) {
  parts.taskTable.hidden = tasks.length === 0;
  fill(parts.tasks, "task", tasks, (task) => task.worker, (cells, task) => {
    cells.state.dataset.tone = task.silent ? "bad" : toneOf(task.condition);
    setTexts(cells, {
      worker: task.worker,
      state: task.silent ? "silent" : task.condition,
      share: task.silent ? `was ${task.condition}` : `${plural(task.partitions?.length ?? 0, "partition")}, ${rate(task.rate)}\xa0records/s`,
      ...lagTexts(task.silent ? { lag_age_seconds: null } : task),
      age: `${duration(task.age_seconds)} ago`,
    });
  });
}
