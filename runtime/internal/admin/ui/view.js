// Puts a connector's status into the page's templates. Elements are reused from
// one poll to the next, and all text goes in through textContent.

const partitionsAtFirst = 16;
const lettersShown = 5;
const expanded = new Set();
const partsOf = new WeakMap();

const whole = new Intl.NumberFormat("en", { maximumFractionDigits: 0 }).format;

export function duration(seconds) {
  if (seconds < 10) return `${Math.max(seconds, 0).toFixed(1)} s`;
  if (seconds < 120) return `${Math.round(seconds)} s`;
  if (seconds < 7200) return `${Math.round(seconds / 60)} min`;
  if (seconds < 172800) return `${Math.round(seconds / 3600)} h`;
  return `${Math.round(seconds / 86400)} days`;
}

function size(bytes) {
  const units = ["B", "KiB", "MiB", "GiB", "TiB"];
  const power = Math.min(Math.floor(Math.log2(Math.max(bytes, 1)) / 10), units.length - 1);
  return `${whole(bytes / 1024 ** power)} ${units[power]}`;
}

// Text that has not changed is left alone, so that it can be selected.
export function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

// fill gives parent one copy of a template for each item.
export function fill(parent, templateId, items, showItem) {
  const rows = [...parent.children];
  rows.splice(items.length).forEach((row) => row.remove());
  items.forEach((item, i) => {
    const row = rows[i] ?? parent.appendChild(copyOf(templateId));
    showItem(partsOf.get(row), item, row);
  });
}

function copyOf(templateId) {
  const row = document.getElementById(templateId).content.firstElementChild.cloneNode(true);
  partsOf.set(row, Object.fromEntries([...row.querySelectorAll("[data-is]")].map((part) => [part.dataset.is, part])));
  return row;
}

export function showConnector(parts, c) {
  const state = c.stalled && c.state === "running" ? "stalled" : c.state;
  parts.state.dataset.state = state;
  const troubles = [c.error, ...(c.troubles ?? []), ...c.instances.map((i) => !i.up && !c.error && i.error)].filter(Boolean);
  const texts = {
    name: c.name,
    state,
    about: `${c.plugin} sink · group ${c.group}`,
    rate: c.rate > 0 && c.rate < 10 ? c.rate.toFixed(1) : whole(c.rate),
    lag: whole(c.lag),
    oldest: c.oldest_unsettled_seconds > 0 ? duration(c.oldest_unsettled_seconds) : "none",
    delivered: whole(c.totals.delivered),
    dead: whole(c.totals.dead_lettered),
    memory: size(c.buffered_bytes),
    budget: `Memory, of ${size(c.memory_limit_bytes)}`,
    troubles: troubles.join("\n"),
    letterCaption: `Recent dead letters, in ${c.dlq_topic}`,
  };
  for (const [name, text] of Object.entries(texts)) setText(parts[name], text);
  parts.troubles.hidden = troubles.length === 0;

  showPartitions(parts, c);
  const letters = (c.recent_dead_letters ?? []).slice(0, lettersShown);
  parts.letterTable.hidden = letters.length === 0;
  fill(parts.letters, "letter", letters, showLetter);
}

function showPartitions(parts, c) {
  const all = c.partitions;
  const everything = expanded.has(c.name) || all.length <= partitionsAtFirst;
  const urgency = (a, b) => b.stalled - a.stalled || (b.hold?.attempts > 1) - (a.hold?.attempts > 1) || b.lag - a.lag;
  fill(parts.partitions, "partition", everything ? all : all.toSorted(urgency).slice(0, partitionsAtFirst), showPartition);
  parts.partitionTable.hidden = all.length === 0;
  parts.none.hidden = all.length > 0;
  parts.more.hidden = all.length <= partitionsAtFirst;
  setText(parts.more, everything ? `Show the ${partitionsAtFirst} most behind` : `Show all ${whole(all.length)} partitions`);
  parts.more.onclick = () => {
    if (!expanded.delete(c.name)) expanded.add(c.name);
    showPartitions(parts, c);
  };
}

function showPartition(parts, p, row) {
  row.classList.toggle("stalled", p.stalled);
  setText(parts.name, `${p.topic}/${p.partition}`);
  setText(parts.lag, p.end < 0 ? "?" : whole(p.lag));
  showBar(parts, p);

  const hold = p.hold;
  const idle = p.end > p.position ? "Not held" : "Caught up";
  setText(parts.reason, hold ? `Offset ${hold.offset} waits for ${hold.waiting_for}` : idle);
  parts.reason.classList.toggle("quiet", !hold);
  const worrying = hold && (p.stalled || hold.stage !== "buffer");
  setText(parts.advice, worrying ? `${duration(hold.seconds)} so far, ${whole(hold.behind)} behind it: ${hold.advice}` : "");
}

// The committed part has no scale, since it is the log's whole past. The rest
// go by square roots, so that a batch still shows beside a large backlog.
function showBar(parts, p) {
  const counts = {
    settled: p.settled + (p.committed < 0 ? 0 : Math.max(p.held - p.committed, 0)),
    inFlight: p.in_flight,
    buffered: p.buffered,
    unread: Math.max(p.end - p.position, 0),
  };
  for (const [name, count] of Object.entries(counts)) {
    parts[name].hidden = count <= 0;
    parts[name].style.flexGrow = String(100 * Math.sqrt(Math.max(count, 0)));
    setText(parts[name], whole(count));
  }
  setText(parts.committed, p.committed < 0 ? "no commit" : String(p.committed));
  const label = `${p.committed < 0 ? "no commit" : `committed at offset ${p.committed}`}; ${counts.settled} settled, ` +
    `${counts.inFlight} in flight, ${counts.buffered} buffered, ${counts.unread} unread`;
  parts.bar.title = parts.bar.ariaLabel = label;
}

function showLetter(parts, letter) {
  setText(parts.age, `${duration((Date.now() - Date.parse(letter.time)) / 1000)} ago`);
  setText(parts.origin, `${letter.topic}/${letter.partition} offset ${letter.offset}`);
  setText(parts.kind, letter.kind);
  setText(parts.message, letter.message);
}
