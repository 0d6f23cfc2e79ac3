// Puts a connector's status into its card.
import { fill, inUse, setTexts } from "./dom.js";
import { showTasks } from "./fleet.js";
import { between, duration, lagTexts, onWorker, plural, rate, size, whole, withWorker } from "./format.js";
import { notesOn, reportingTasks, showNote } from "./notes.js";
import { showPartitions } from "./partitions.js";
import { toneOf } from "./summary.js";

const lettersShown = 5;

// view has the worker's clock (now), whether the worker has stopped answering
// (stale), and whether there is room to open every card (open).
export function showConnector(parts, c, card, view) {
  const tone = toneOf(c.condition);
  const notes = notesOn(c, view.now);
  const hints = [whereItIs(c), ...notes.map((note) => note.hint), c.totals.dead_lettered > 0 && plural(c.totals.dead_lettered, "dead letter")];
  card.dataset.name = c.name;
  parts.state.dataset.tone = tone;
  suggestOpen(card, view.open || tone === "bad" || tone === "warn");
  setTexts(parts, {
    name: c.name,
    state: c.condition,
    hints: [...new Set(hints.filter(Boolean))].join(" · "),
    ...lagTexts(c),
    rate: rate(c.rate),
    oldest: c.oldest_unsettled_seconds > 0 ? duration(c.oldest_unsettled_seconds) : "–",
    delivered: whole(c.totals.delivered),
    dead: whole(c.totals.dead_lettered),
    memory: size(c.buffered_bytes),
    budget: `Memory, of ${size(c.memory_limit_bytes)}`,
    spooled: c.spooled_bytes > 0 && size(c.spooled_bytes),
    letterCaption: `Recent dead letters, in ${c.dlq_topic}`,
    closed: closeReasons(c.totals.batches_closed ?? {}),
    unsent: unsent(c.totals),
    about: [`${c.plugin} sink`, `group ${c.group}`, c.totals.restarts > 0 && `${plural(c.totals.restarts, "restart")} after a failure`].filter(Boolean).join(" · "),
  });
  parts.spool.hidden = parts.spooled.hidden;
  fill(parts.notes, "note", notes, (note) => note.key, showNote);
  showTasks(parts, c.tasks ?? []);
  showPartitions(parts, c, view);
  showLetters(parts, (c.recent_dead_letters ?? []).slice(0, lettersShown), view.now);
}

// whereItIs names the workers that the state word is about, unless that is all of them.
function whereItIs(c) {
  const tasks = reportingTasks(c);
  const alike = tasks.filter((task) => task.condition === c.condition);
  return alike.length < tasks.length && onWorker(alike.map((task) => task.worker).join(", "));
}

// A card opens or closes only when the suggestion changes, so the reader's own
// choice lasts. It never closes while it is in use.
function suggestOpen(card, open) {
  if (card.dataset.suggested === String(open)) return;
  card.dataset.suggested = open;
  card.open = open || (card.open && inUse(card));
}

function closeReasons(counts) {
  const reasons = Object.entries(counts).filter(([, count]) => count > 0).sort(([, a], [, b]) => b - a);
  return reasons.length > 0 && `Batches closed by ${reasons.map(([reason, count]) => `${reason} (${whole(count)})`).join(", ")}`;
}

// unsent accounts for the records that settled without a delivery of their own.
function unsent({ replaced, dropped, deduplicated, ids_forgotten: forgotten }) {
  const counts = [[replaced, "replaced or merged"], [dropped, "dropped"], [deduplicated, "deduplicated"]].filter(([count]) => count > 0);
  return [
    counts.length > 0 && `Records ${counts.map(([count, what]) => `${what} (${whole(count)})`).join(", ")}`,
    forgotten > 0 && `${plural(forgotten, "id")} forgotten early`,
  ].filter(Boolean).join(" · ");
}

function showLetters(parts, letters, now) {
  const origin = (letter) => withWorker(`${letter.topic}/${letter.partition} offset ${letter.offset}`, letter.worker);
  parts.letterTable.hidden = letters.length === 0;
  fill(parts.letters, "letter", letters, (letter) => letter.time + origin(letter), (cells, letter) => {
    setTexts(cells, { age: `${between(letter.time, now)} ago`, origin: origin(letter), kind: letter.kind, message: letter.message });
  });
}
