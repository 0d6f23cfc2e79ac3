// Polls the worker and shows its status, asking for the token if it is needed.
import { duration, fill, setText, showConnector } from "./view.js";

const pollMillis = 2000;
const timeoutMillis = 10000;
const tokenKey = "holdfast-token";
const byId = (id) => document.getElementById(id);

let worker = null;
let lastAnswer = null;

function notice(text) {
  setText(byId("notice"), text);
  byId("notice").hidden = !text;
}

function show() {
  const wanted = byId("filter").value.trim().toLowerCase();
  const has = (text) => text.toLowerCase().includes(wanted);
  const connectors = (worker?.connectors ?? []).flatMap((c) => {
    if (has(c.name)) return [c];
    const partitions = c.partitions.filter((p) => has(`${p.topic}/${p.partition}`));
    return partitions.length ? [{ ...c, partitions }] : [];
  });
  fill(byId("connectors"), "connector", connectors, showConnector);
  byId("filter").hidden = !worker;
  const up = worker && duration((Date.now() - Date.parse(worker.started)) / 1000);
  setText(byId("worker"), worker ? `${worker.id} · ${worker.version} · up ${up}` : "");
}

// Basic's encoding lets a token hold any character, which a bare header does not.
function authorization(token) {
  const bytes = new TextEncoder().encode(`:${token}`);
  return { Authorization: `Basic ${btoa(String.fromCharCode(...bytes))}` };
}

function askForToken(refused) {
  sessionStorage.removeItem(tokenKey);
  worker = null;
  show();
  notice(refused ? "The worker refused that token." : "");
  byId("login").hidden = false;
  byId("token").focus();
}

async function poll() {
  if (document.hidden && worker) {
    setTimeout(poll, pollMillis);
    return;
  }
  const token = sessionStorage.getItem(tokenKey);
  let trouble = "";
  try {
    const response = await fetch("v1/status", { headers: token ? authorization(token) : {}, signal: AbortSignal.timeout(timeoutMillis) });
    if (response.status === 401) {
      askForToken(token !== null);
      return;
    }
    const body = await response.json();
    if (response.ok) {
      [worker, lastAnswer] = [body, new Date()];
    } else {
      trouble = body.message;
    }
  } catch {
    trouble = "The worker does not answer." + (worker ? ` This is its status at ${lastAnswer.toLocaleTimeString()}.` : "");
  }
  setTimeout(poll, pollMillis);
  notice(trouble);
  byId("connectors").classList.toggle("stale", trouble !== "");
  if (!trouble) show();
}

byId("login").addEventListener("submit", (event) => {
  event.preventDefault();
  sessionStorage.setItem(tokenKey, byId("token").value.trim());
  byId("token").value = "";
  byId("login").hidden = true;
  poll();
});
byId("filter").addEventListener("input", show);
poll();
