// Conveniences only: every page works without this file.
"use strict";

const REFRESH_MILLISECONDS = 4000;

// Rows of a long trace that the browser has not parsed yet. The server escaped them like any others.
const waitingGroups = [...document.querySelectorAll(".group > noscript")];

function fillGroups(count) {
  for (const group of waitingGroups.splice(0, count)) group.outerHTML = group.textContent;
}

function fillGroupsInTurn() {
  fillGroups(2);
  if (waitingGroups.length) setTimeout(fillGroupsInTurn);
}

function revealSpan() {
  const id = location.hash.slice(1);
  if (id && !document.getElementById(id)) fillGroups(Infinity);
  const row = document.getElementById(id)?.closest("details.row");
  if (!row) return;
  if (row.classList.contains("quiet")) document.getElementById("failures-only").checked = false;
  row.open = true;
  row.scrollIntoView({ block: "center" });
  row.querySelector("summary").focus({ preventScroll: true });
}

function stepThroughBrokenSpans(forward) {
  fillGroups(Infinity);
  const broken = document.querySelectorAll(".row.violated > summary, .row > summary:has(em:not(.muted))");
  const side = forward ? Node.DOCUMENT_POSITION_FOLLOWING : Node.DOCUMENT_POSITION_PRECEDING;
  const ahead = [...broken].filter((each) => document.activeElement.compareDocumentPosition(each) & side);
  const next = ahead.at(forward ? 0 : -1);
  if (next) location.replace(`#${next.parentElement.id}`);
}

const SHORTCUTS = new Map([
  ["/", () => document.querySelector(".find input")?.focus()],
  ["n", () => stepThroughBrokenSpans(true)],
  ["p", () => stepThroughBrokenSpans(false)],
  ["f", () => document.getElementById("failures-only")?.click()],
]);

addEventListener("keydown", (event) => {
  const typing = event.target.matches("input:not([type=checkbox]), select, textarea");
  if (typing || event.ctrlKey || event.metaKey || event.altKey || !SHORTCUTS.has(event.key)) return;
  event.preventDefault();
  SHORTCUTS.get(event.key)();
});

addEventListener("load", () => setTimeout(fillGroupsInTurn));
addEventListener("hashchange", revealSpan);
revealSpan();

if (document.querySelector("[data-refresh]")) {
  setInterval(() => {
    const inUse = String(getSelection()) || document.activeElement !== document.body;
    if (!inUse && !document.hidden) location.reload();
  }, REFRESH_MILLISECONDS);
}
