// The list of results: filters, pages, export, and the dialog that shows one.

const PAGE = 20;
const FILTERS = ["status", "model", "scaffold", "domain", "task", "condition", "length", "depth", "edits", "complexity", "family", "variant", "feedback", "request", "failure"];
const COLUMNS = ["model", "scaffold", "condition", "variant", "length", "depth", "edits", "family", "trial", "request", "failure"];
const NUMBERS = new Set(["length", "depth", "edits", "trial", "request"]);

const rows = await unpack(document.getElementById("records"));
const fields = rows.pop();
const form = document.getElementById("filters");
const dialog = document.getElementById("case");
const byId = (id) => document.getElementById(id);
let matching = [];
let first = 0;
let current = -1;

const recordAt = (number) => Object.fromEntries(fields.map((name, place) => [name, rows[number][place] ?? null]));

/** What reads one field of any row. */
function reader(name) {
  const place = fields.indexOf(name);
  return (row) => (place < 0 ? null : (row[place] ?? null));
}

const natural = new Intl.Collator("en", { numeric: true }).compare;
const valuesOf = Object.fromEntries(
  [...new Set([...FILTERS, ...COLUMNS])].map((name) => [name, [...new Set(rows.map(reader(name)))].sort(natural)]),
);

function display(name, value) {
  if (value === null || value === undefined) return "";
  return name === "length" ? shortCount(value) : name === "failure" ? spoken(value) : String(value);
}

const filters = FILTERS.filter((name) => valuesOf[name].length > 1).map((name) => {
  const values = valuesOf[name].filter((value) => value !== null);
  const options = values.map((value) => element("option", {}, display(name, value)));
  const select = element("select", { "aria-label": name }, element("option", {}, `any ${name}`), options);
  form.append(select);
  return { read: reader(name), values, select };
});
const columns = COLUMNS.filter((name) => valuesOf[name].length > 1);
const align = (name) => ({ class: NUMBERS.has(name) ? "" : "words" });

const searched = [...new Set(["episode", "pair", "error", "failure_detail", "ending", ...FILTERS, ...COLUMNS])].map((name) => [name, reader(name)]);
const wordsOf = (row) => spoken(searched.map(([name, read]) => display(name, read(row))).join(" ")).toLowerCase();

/** A link names the attempt itself, since its place in the list changes when a run is resumed. */
const slot = ["episode", "model", "scaffold", "trial", "request"].map((name) => [name, reader(name)]);
const address = (number) =>
  `#${new URLSearchParams(slot.map(([name, read]) => [name, read(rows[number])]).filter(([, value]) => value !== null))}`;

/** The requests of one attempt are neighbours among the rows. */
function siblingsOf(number) {
  const { request, requests } = recordAt(number);
  const numbers = Array.from({ length: request ? requests : 0 }, (_, place) => number - request + 1 + place);
  return numbers.map((other) => ({ record: recordAt(other), address: address(other) }));
}

/** A button that is truly disabled would drop the keyboard's focus. */
function offer(button, action) {
  button.ariaDisabled = !action;
  button.onclick = action || null;
}

function applyFilters() {
  const chosen = filters.filter(({ select }) => select.classList.toggle("set", select.selectedIndex > 0));
  const sought = spoken(form.elements.search.value).toLowerCase().match(/\S+/g) ?? [];
  const tests = chosen.map(({ read, values, select }) => [read, values[select.selectedIndex - 1]]);
  const holds = (text) => sought.every((word) => text.includes(word));
  const fits = (row) => tests.every(([read, value]) => read(row) === value) && (!sought.length || holds(wordsOf(row)));
  matching = [...rows.keys()].filter((number) => fits(rows[number]));
  showPage(0);
}

function listRow(number) {
  const record = recordAt(number);
  const link = element("a", { href: address(number) }, record.episode);
  const cells = columns.map((name) => element("td", align(name), display(name, record[name])));
  const leading = [link, statusBadge(record)].map((content) => element("td", align(), content));
  return element("tr", { onclick: (event) => event.target === link || link.click() }, leading, cells);
}

function showPage(start) {
  first = start;
  const page = matching.slice(first, first + PAGE);
  byId("list").tBodies[0].replaceChildren(...page.map(listRow));
  byId("shown").textContent = page.length ? `${commas(first + 1)}–${commas(first + page.length)} of ${commas(matching.length)}` : "No results";
  offer(byId("earlier"), first > 0 && (() => showPage(first - PAGE)));
  offer(byId("later"), first + PAGE < matching.length && (() => showPage(first + PAGE)));
}

/** The address alone says which attempt is open, so Back, Forward and a pasted link all work alike. */
async function followAddress() {
  const hash = location.hash;
  const asked = new URLSearchParams(hash.slice(1));
  if (!asked.has("episode")) return dialog.close();
  const number = rows.findIndex((row) => slot.every(([name, read]) => !asked.has(name) || asked.get(name) === String(read(row))));
  const absent = element("p", { class: "caveat" }, "This report holds no such attempt. The link may be from another run, or from a later report of this one.");
  const view = number < 0 ? [absent] : caseView(recordAt(number), await findCase(number), siblingsOf(number));
  if (location.hash !== hash) return;
  current = number;
  const place = matching.indexOf(number);
  const step = (to) => place >= 0 && to !== undefined && (() => location.replace(address(to)));
  offer(byId("case-earlier"), step(matching[place - 1]));
  offer(byId("case-later"), step(matching[place + 1]));
  byId("case-name").textContent = asked.get("episode");
  byId("case-link").textContent = "Copy link";
  byId("case-body").replaceChildren(...view);
  if (!dialog.open) dialog.showModal();
  dialog.scrollTop = 0;
}

function afterClosing() {
  if (dialog.open) return;
  if (location.hash.includes("episode=")) history.pushState(null, "", "#episodes");
  const place = matching.indexOf(current);
  if (place < 0) return;
  showPage(place - (place % PAGE));
  byId("list").querySelectorAll("a")[place % PAGE].focus();
}

/** A page that is served over plain HTTP has no clipboard. */
async function copyLink() {
  try {
    await navigator.clipboard.writeText(location.href);
    byId("case-link").textContent = "Copied";
  } catch {
    prompt("The link to this attempt", location.href);
  }
}

/** As in export.py, text that a spreadsheet would run as a formula gains an apostrophe. */
function csvCell(value) {
  if (typeof value !== "string") return value ?? "";
  return `"${(/^\s*[=+\-@]/.test(value) ? `'${value}` : value).replaceAll('"', '""')}"`;
}

function toCsv(records) {
  return [fields, ...records.map((record) => fields.map((name) => record[name]))].map((line) => `${line.map(csvCell).join(",")}\r\n`).join("");
}

function saveResults(name, write) {
  download(name, URL.createObjectURL(new Blob([write(matching.map(recordAt))])));
}

byId("list").tHead.append(element("tr", {}, ["episode", "status", ...columns].map((name) => element("th", align(name), name))));
form.oninput = applyFilters;
form.onsubmit = (event) => event.preventDefault();
byId("save-csv").onclick = () => saveResults("results.csv", toCsv);
byId("save-json").onclick = () => saveResults("results.json", JSON.stringify);
dialog.addEventListener("click", (event) => event.target === dialog && dialog.close());
dialog.onclose = afterClosing;
byId("case-close").onclick = () => dialog.close();
byId("case-link").onclick = copyLink;
addEventListener("hashchange", followAddress);
applyFilters();
followAddress();
