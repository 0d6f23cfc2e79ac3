// Polls the worker and shows its status, asking for the token if it is needed.
import { fill, setText } from "./dom.js";
import { between, duration } from "./format.js";
import { showSummary, troubleFirst } from "./summary.js";
import { showConnector } from "./connector.js";
import { showFleet } from "./fleet.js";

const pollMillis = 2000;
const lateMillis = 3000;
const timeoutMillis = 10000;
const tokenKey = "holdfast-token";
const openUpTo = 3;
const byId = (id) => document.getElementById(id);

// worker is the last status, which came at answeredAt by the browser's clock.
// problem says why there is no newer one.
let worker = null;
let answeredAt = 0;
let problem = "";

function show() {
  const stale = problem !== "";
  byId("notice").hidden = !stale;
  setText(byId("problem"), problem);
  setText(byId("age"), stale && worker ? `This is its status of ${duration((Date.now() - answeredAt) / 1000)} ago.` : "");
  setText(byId("worker"), worker ? `${worker.fleet?.self ?? worker.id} · ${worker.version} · up ${between(worker.started, worker.now)}` : "");
  byId("main").hidden = byId("filter").hidden = !worker;
  byId("main").classList.toggle("stale", stale);

  const all = troubleFirst(worker?.connectors ?? []);
  const counts = showSummary(all, showFleet(worker), stale, goTo);
  const lead = byId("login").hidden ? (stale ? "No answer" : counts) : "";
  document.title = [lead, "Holdfast", worker?.fleet?.name ?? worker?.id].filter(Boolean).join(" · ");

  const wanted = byId("filter").value.trim();
  const shown = matching(all, wanted.toLowerCase());
  const view = { now: worker?.now, stale, open: shown.length <= openUpTo };
  fill(byId("connectors"), "connector", shown, (c) => c.name, (parts, c, card) => showConnector(parts, c, card, view));
  setText(byId("unmatched"), `No connector or topic matches “${wanted}”.`);
  byId("unmatched").hidden = !wanted || shown.length > 0;
}

function matching(connectors, wanted) {
  const has = (text) => text.toLowerCase().includes(wanted);
  return connectors.flatMap((c) => {
    if (has(c.name)) return [c];
    const partitions = c.partitions.filter((p) => has(`${p.topic}/${p.partition}`));
    if (partitions.length > 0) return [{ ...c, partitions }];
    return (c.topics ?? [c.topics_regex ?? ""]).some(has) ? [c] : [];
  });
}

function goTo(name) {
  byId("filter").value = "";
  show();
  const card = [...byId("connectors").children].find((card) => card.dataset.name === name);
  card.open = true;
  card.firstElementChild.focus();
  card.scrollIntoView();
}

// Basic's encoding lets a token hold any character, which a bare header does not.
function authorization(token) {
  const bytes = new TextEncoder().encode(`:${token}`);
  return { Authorization: `Basic ${btoa(String.fromCharCode(...bytes))}` };
}

function askForToken(refused) {
  sessionStorage.removeItem(tokenKey);
  [worker, problem] = [null, refused ? "The worker refused that token." : ""];
  byId("login").hidden = false;
  show();
  byId("token").focus();
}

// ask returns a code of 0 if nothing answers. A proxy may answer for a worker
// that is down, so the body may be null or be no status.
async function ask(token) {
  try {
    const response = await fetch("v1/status", { headers: token ? authorization(token) : {}, signal: AbortSignal.timeout(timeoutMillis) });
    return { code: response.status, body: await response.json().catch(() => null) };
  } catch {
    return { code: 0, body: null };
  }
}

// A hidden tab polls too, since its title is still on show.
async function poll() {
  const silent = "The worker does not answer.";
  const late = setTimeout(() => {
    problem ||= silent;
    show();
  }, lateMillis);
  const token = sessionStorage.getItem(tokenKey);
  const { code, body } = await ask(token);
  clearTimeout(late);
  if (code === 401) {
    askForToken(token !== null);
    return;
  }
  if (code === 200 && body?.connectors) {
    [worker, answeredAt, problem] = [body, Date.now(), ""];
  } else {
    problem = body?.message ? `No status: ${body.message}.` : silent;
  }
  setTimeout(poll, pollMillis);
  show();
}

byId("login").addEventListener("submit", (event) => {
  event.preventDefault();
  sessionStorage.setItem(tokenKey, byId("token").value.trim());
  byId("token").value = "";
  byId("login").hidden = true;
  problem = "";
  poll();
});
byId("filter").addEventListener("input", show);
setInterval(() => problem && show(), 1000); // the notice's age
poll();
