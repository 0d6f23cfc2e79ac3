// Updates the page in place, so that the focus and the selection outlast a
// refresh. All text goes in as text nodes, and never as markup.

const copies = new WeakMap();

// setText replaces only the stretch that differs. An error therefore stays
// selected while a countdown before it changes.
export function setText(element, text) {
  const node = element.firstChild ?? element.appendChild(new Text());
  const old = node.data;
  if (old === text) return;
  const shorter = Math.min(old.length, text.length);
  let [head, tail] = [0, 0];
  while (head < shorter && old[head] === text[head]) head++;
  while (head + tail < shorter && old.at(-1 - tail) === text.at(-1 - tail)) tail++;
  node.replaceData(head, old.length - head - tail, text.slice(head, text.length - tail));
}

// setTexts sets each named part's text, and hides the parts that get none.
export function setTexts(parts, texts) {
  for (const [name, text] of Object.entries(texts)) {
    setText(parts[name], text || "");
    parts[name].hidden = !text;
  }
}

const hasSelection = (element) => !getSelection().isCollapsed && element.contains(getSelection().anchorNode);
const hasFocus = (element) => element.contains(document.activeElement);
export const inUse = (element) => hasSelection(element) || hasFocus(element);

// fill gives parent one copy of a template for each item, in their order. An
// item keeps its copy for as long as it keeps its key.
export function fill(parent, templateId, items, keyOf, showItem) {
  const unused = new Map([...parent.children].map((row) => [copies.get(row).key, row]));
  const rows = items.map((item) => {
    const key = keyOf(item);
    const row = unused.get(key) ?? copyOf(templateId, key);
    unused.delete(key);
    showItem(copies.get(row).parts, item, row);
    return row;
  });
  const kept = new Set(rows);
  [...parent.children].filter((row) => !kept.has(row)).forEach((row) => row.remove());
  arrange(parent, rows);
}

// Moving an element drops its selection and its focus. So the others move
// around the one that has the selection, and the focus is given back.
function arrange(parent, rows) {
  const focused = document.activeElement;
  const fixed = rows.find(hasSelection) ?? rows.find(hasFocus);
  let next = null;
  for (const row of rows.toReversed()) {
    if (row !== fixed && (!row.parentNode || row.nextSibling !== next)) parent.insertBefore(row, next);
    next = row;
  }
  if (focused !== document.activeElement) focused.focus({ preventScroll: true });
}

function copyOf(templateId, key) {
  const row = document.getElementById(templateId).content.firstElementChild.cloneNode(true);
  const parts = Object.fromEntries([...row.querySelectorAll("[data-is]")].map((part) => [part.dataset.is, part]));
  copies.set(row, { key, parts });
  return row;
}
