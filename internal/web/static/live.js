// Live updates: polls the URL in <body data-next> and replaces the server-rendered elements
// that have changed. Every page also works without JavaScript.
"use strict";

const liveSelector = "[data-live], #steps > li";
// Each element's HTML as served, before the user expanded or collapsed anything in it.
const servedHTML = new WeakMap();
for (const element of document.querySelectorAll(liveSelector)) servedHTML.set(element, element.outerHTML);

function isSelected(element) {
  const selection = getSelection();
  return !selection.isCollapsed && selection.containsNode(element, true);
}

// Returns false if an element was skipped because it contains selected text.
function mergeDocument(updated) {
  let complete = true;
  for (const element of updated.querySelectorAll(liveSelector)) {
    const old = document.getElementById(element.id);
    if (old && servedHTML.get(old) === element.outerHTML) continue;
    if (old && isSelected(old)) {
      complete = false;
      continue;
    }
    servedHTML.set(element, element.outerHTML);
    for (const details of element.querySelectorAll("details[id]")) details.open = document.getElementById(details.id)?.open ?? details.open;
    const focusedIndex = old ? [...old.querySelectorAll("a, button, summary")].indexOf(document.activeElement) : -1;
    if (old) old.replaceWith(element);
    else document.getElementById("steps").append(element);
    element.querySelectorAll("a, button, summary")[focusedIndex]?.focus({ preventScroll: true });
  }
  return complete;
}

function isTailVisible() {
  const box = document.querySelector("#tail .working")?.getBoundingClientRect();
  return box && box.top > 0 && box.top < innerHeight;
}

async function refreshPage() {
  const response = await fetch(document.body.dataset.next, { signal: AbortSignal.timeout(20_000) });
  if (response.status === 401) return location.reload();
  if (!response.ok) throw new Error(response.statusText);
  if (response.status === 204) return;
  const updated = new DOMParser().parseFromString(await response.text(), "text/html");
  const following = isTailVisible();
  document.title = updated.title;
  if (mergeDocument(updated)) Object.assign(document.body.dataset, updated.body.dataset);
  if (following) document.getElementById("tail").scrollIntoView({ block: "nearest" });
}

// A hidden tab polls once a minute, which is enough for the count in its title.
function waitForNextPoll() {
  return new Promise((resolve) => {
    setTimeout(resolve, document.hidden ? 60_000 : Number(document.body.dataset.every));
    document.onvisibilitychange = resolve;
  });
}

async function runRefreshLoop() {
  while (Number(document.body.dataset.every) > 0) {
    await waitForNextPoll();
    document.getElementById("offline").hidden = await refreshPage().then(() => true, () => false);
  }
}

addEventListener("submit", (event) => {
  const question = event.target.dataset.confirm;
  if (question && !confirm(question)) event.preventDefault();
});
runRefreshLoop();
