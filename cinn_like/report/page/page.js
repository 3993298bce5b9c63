// Filters the failures, and draws a page of them at a time. Their text only ever becomes text nodes.
"use strict";

const FIELDS = ["id", "verdict", "op", "dtype", "cause", "program", "message", "rerun"];
const FACETS = ["verdict", "cause", "op", "dtype"];
const PAGE_SIZE = 50;
const MOST_OPTIONS = 200;

const element = (id) => document.getElementById(id);
const form = element("filters");
const failures = JSON.parse(element("data").textContent).map((row) => {
  const failure = {};
  FIELDS.forEach((field, index) => (failure[field] = row[index]));
  return failure;
});

// The filters live in the address, so that the charts are plain links and a view can be sent to someone.
let filters = new URLSearchParams();
let matching = [];

function searchText(failure) {
  return (failure.searchText ??= FIELDS.map((field) => failure[field]).join("\n").toLowerCase());
}

function applyFilters() {
  const words = (filters.get("text") ?? "").toLowerCase().split(/\s+/).filter(Boolean);
  const chosen = FACETS.filter((facet) => filters.has(facet)).map((facet) => [facet, filters.get(facet)]);
  const found = failures.filter((failure) => words.every((word) => searchText(failure).includes(word)));
  const within = (choices) => found.filter((failure) => choices.every(([facet, value]) => failure[facet] === value));

  matching = within(chosen);
  for (const facet of FACETS) offerOptions(facet, within(chosen.filter(([other]) => other !== facet)));
  element("matching").textContent = failures.length
    ? `${matching.length.toLocaleString("en")} of ${failures.length.toLocaleString("en")}`
    : "None";
  element("list").replaceChildren();
  showMore();
  element("list").firstElementChild?.setAttribute("open", "");
}

// Each option says how many failures choosing it would leave.
function offerOptions(facet, candidates) {
  const counts = new Map();
  for (const failure of candidates) counts.set(failure[facet], (counts.get(failure[facet]) ?? 0) + 1);
  const values = [...counts.keys()].filter(Boolean).sort((a, b) => counts.get(b) - counts.get(a));
  const current = filters.get(facet) ?? "";
  const offered = new Set([...values.slice(0, MOST_OPTIONS), current].filter(Boolean));
  const options = [...offered].map((value) => new Option(`${value} (${counts.get(value) ?? 0})`, value));
  form.elements[facet].replaceChildren(new Option(`Any ${facet}`, ""), ...options);
  form.elements[facet].value = current;
}

function showMore() {
  const list = element("list");
  list.append(...matching.slice(list.childElementCount, list.childElementCount + PAGE_SIZE).map(drawRow));
  element("more").hidden = list.childElementCount === matching.length;
}

function drawRow(failure) {
  const row = element("row").content.firstElementChild.cloneNode(true);
  for (const field of FIELDS) row.querySelector(`.${field}`)?.append(failure[field]);
  row.dataset.outcome = failure.verdict === "known" ? "known" : "failed";
  return row;
}

function readAddress() {
  filters = new URLSearchParams(location.hash.slice(1));
  form.elements.text.value = filters.get("text") ?? "";
  applyFilters();
  if (location.hash) element("failures").scrollIntoView();
}

function chooseFilters(entries) {
  filters = new URLSearchParams(entries.filter(([, value]) => value));
  applyFilters();
  history.replaceState(null, "", `#${filters}`);
}

form.hidden = failures.length === 0;
form.addEventListener("input", () => chooseFilters([...new FormData(form)]));
form.addEventListener("reset", () => chooseFilters([]));
form.addEventListener("submit", (event) => event.preventDefault());
element("more").addEventListener("click", showMore);
window.addEventListener("hashchange", readAddress);
readAddress();
