// Shows a connector's partitions, each with its bar and the reason for its hold.
import { fill, setText, setTexts } from "./dom.js";
import { duration, lagTexts, onWorker, whole } from "./format.js";

const partitionsAtFirst = 16;
const expanded = new Set();
const nameOf = (p) => `${p.topic}/${p.partition}`;

export function showPartitions(parts, c, view) {
  const all = c.partitions;
  const everything = expanded.has(c.name) || all.length <= partitionsAtFirst;
  const stuck = (a, b) => b.stalled - a.stalled;
  const urgency = (a, b) => stuck(a, b) || (b.hold?.attempts > 1) - (a.hold?.attempts > 1) || b.lag - a.lag;
  const shown = everything ? all.toSorted(stuck) : all.toSorted(urgency).slice(0, partitionsAtFirst);
  const live = c.condition === "running" && !c.troubles && !view.stale;
  fill(parts.partitions, "partition", shown, nameOf, (cells, p, row) => showPartition(cells, p, row, live));
  parts.partitionTable.hidden = all.length === 0;
  setTexts(parts, { none: all.length === 0 && (c.tasks ? "No worker that reports owns any of its partitions." : "This worker owns none of its partitions.") });
  parts.more.hidden = all.length <= partitionsAtFirst;
  setText(parts.more, everything ? `Show the ${partitionsAtFirst} most behind` : `Show all ${whole(all.length)} partitions`);
  parts.more.onclick = () => {
    if (!expanded.delete(c.name)) expanded.add(c.name);
    showPartitions(parts, c, view);
  };
}

function showPartition(parts, p, row, live) {
  const caughtUp = live && !p.lag_stale && p.lag === 0;
  const idle = caughtUp ? "Caught up" : "Not held";
  const reason = p.hold ? `${p.stalled ? "Stalled: offset" : "Offset"} ${p.hold.offset} waits for ${p.hold.waiting_for}` : idle;
  row.classList.toggle("stalled", p.stalled);
  parts.reason.classList.toggle("quiet", !p.hold);
  setTexts(parts, { name: nameOf(p), worker: onWorker(p.worker), ...lagTexts(p), reason, advice: advice(p) });
  showBar(parts, p);
}

function advice({ hold, stalled }) {
  if (!hold || (hold.stage === "buffer" && !stalled)) return "";
  const batch = hold.closed_by ? `, in a batch of ${whole(hold.batch_records)} closed by ${hold.closed_by}` : "";
  return `${duration(hold.seconds)} so far${batch}, with ${whole(hold.behind)} behind it: ${hold.advice}`;
}

// The committed part has no scale, since it is the log's whole past. The rest
// share the spare width by square roots, so that a batch still shows beside a large backlog.
function showBar(parts, p) {
  setText(parts.committed, p.committed < 0 ? "no commit" : `committed ${p.committed}`);
  for (const [part, count, word] of [
    [parts.settled, p.settled + (p.committed < 0 ? 0 : Math.max(p.held - p.committed, 0)), "settled"],
    [parts.inFlight, p.in_flight, "in flight"],
    [parts.buffered, p.buffered, "buffered"],
    [parts.unread, Math.max(p.end - p.position, 0), "unread"],
  ]) {
    part.hidden = count <= 0;
    part.style.flexGrow = String(100 * Math.sqrt(Math.max(count, 0)));
    setText(part, `${whole(count)} ${word}`);
  }
}
