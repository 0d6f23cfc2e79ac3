// Orders and counts the connectors by the state word that the worker gives them.
import { fill, setText, setTexts } from "./dom.js";
import { plural, whole } from "./format.js";

// The words, the most urgent first. Those that are bad make holdfast status exit with 1.
const tones = {
  failed: "bad", stalled: "bad", holding: "bad", joining: "warn", starting: "warn",
  stopping: "idle", paused: "idle", stopped: "idle", running: "good",
};
const namesShown = 4;

export const toneOf = (word) => tones[word] ?? "warn";

export function troubleFirst(connectors) {
  const rank = (c) => Object.keys(tones).indexOf(c.condition);
  return connectors.toSorted((a, b) => rank(a) - rank(b));
}

// showSummary takes the connectors in that order, and a phrase for each other trouble. It returns
// the counts for the tab's title.
export function showSummary(connectors, troubles, stale, goTo) {
  const groups = [...new Set(connectors.map((c) => c.condition))].map((word) => {
    const names = connectors.filter((c) => c.condition === word).map((c) => c.name);
    return { word, names, count: `${whole(names.length)} ${word}` };
  });
  setText(document.getElementById("headline"), (stale ? "Last known: " : "") + [headline(connectors), ...troubles].join(" · "));
  fill(document.getElementById("counts"), "count", groups, (group) => group.word, (parts, { word, names, count }) => {
    const named = word === "running" ? [] : names;
    parts.count.dataset.tone = toneOf(word);
    setTexts(parts, { count, rest: named.length > namesShown && `and ${whole(named.length - namesShown)} more` });
    fill(parts.links, "link", named.slice(0, namesShown), (name) => name, (_, name, link) => {
      setText(link, name);
      link.onclick = () => goTo(name);
    });
  });
  return [...troubles, ...groups.map((group) => group.count)].join(", ");
}

function headline(connectors) {
  const all = plural(connectors.length, "connector");
  const troubled = connectors.filter((c) => toneOf(c.condition) === "bad").length;
  return troubled > 0 ? `${whole(troubled)} of ${all} in trouble` : all;
}
