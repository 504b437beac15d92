// The list of results: filters, pages, export, and the dialog that shows one.

const PAGE = 20;
const FILTERS = ["status", "model", "scaffold", "domain", "task", "condition", "length", "depth", "edits", "complexity", "family", "variant", "failure"];
const COLUMNS = ["model", "scaffold", "condition", "variant", "length", "depth", "edits", "family", "trial", "failure"];
const NUMBERS = new Set(["length", "depth", "edits", "trial"]);

const records = await unpack(document.getElementById("records"));
const form = document.getElementById("filters");
const dialog = document.getElementById("case");
const byId = (id) => document.getElementById(id);
let matching = [];
let first = 0;

function valuesOf(name) {
  const values = [...new Set(records.map((record) => record[name] ?? null))];
  return values.sort((a, b) => String(a).localeCompare(String(b), "en", { numeric: true }));
}

function display(name, value) {
  if (value === null || value === undefined) return "";
  return name === "length" ? shortCount(value) : name === "failure" ? spoken(value) : String(value);
}

const filters = FILTERS.filter((name) => valuesOf(name).length > 1).map((name) => {
  const values = valuesOf(name).filter((value) => value !== null);
  const options = values.map((value) => element("option", {}, display(name, value)));
  const select = element("select", { "aria-label": name }, element("option", {}, `any ${name}`), options);
  form.append(select);
  return { name, values, select };
});
const columns = COLUMNS.filter((name) => valuesOf(name).length > 1);
const align = (name) => ({ class: NUMBERS.has(name) ? "" : "words" });

function applyFilters() {
  const chosen = filters.filter(({ select }) => select.classList.toggle("set", select.selectedIndex > 0));
  const sought = form.elements.search.value.trim().toLowerCase();
  const fits = (record) =>
    chosen.every(({ name, values, select }) => record[name] === values[select.selectedIndex - 1]) &&
    [record.episode, record.pair, record.error, record.failure_detail].join(" ").toLowerCase().includes(sought);
  matching = [...records.keys()].filter((number) => fits(records[number]));
  showPage(0);
}

function listRow(number) {
  const record = records[number];
  const link = element("a", { href: `#result-${number}`, onclick: (event) => event.preventDefault() }, record.episode);
  const cells = columns.map((name) => element("td", align(name), display(name, record[name])));
  const leading = [link, statusBadge(record)].map((content) => element("td", align(), content));
  return element("tr", { onclick: () => openCase(number) }, leading, cells);
}

function showPage(start) {
  first = start;
  const page = matching.slice(first, first + PAGE);
  byId("list").tBodies[0].replaceChildren(...page.map(listRow));
  byId("shown").textContent = page.length ? `${commas(first + 1)}–${commas(first + page.length)} of ${commas(matching.length)}` : "No results";
  byId("earlier").disabled = first === 0;
  byId("later").disabled = first + PAGE >= matching.length;
}

async function openCase(number) {
  const place = matching.indexOf(number);
  const step = (label, to) => element("button", to === undefined ? { disabled: "" } : { onclick: () => openCase(to) }, label);
  const bar = element("div", { class: "bar" }, element("code", {}, records[number].episode),
    step("Previous", matching[place - 1]), step("Next", matching[place + 1]),
    element("button", { onclick: () => dialog.close(), autofocus: "" }, "Close"));
  dialog.replaceChildren(element("article", {}, bar, caseView(records[number], await findCase(number))));
  if (!dialog.open) dialog.showModal();
  dialog.scrollTop = 0;
  history.replaceState(null, "", `#result-${number}`);
}

/** As in export.py, text that a spreadsheet would run as a formula gains an apostrophe. */
function csvCell(value) {
  if (typeof value !== "string") return value ?? "";
  return `"${(/^\s*[=+\-@]/.test(value) ? `'${value}` : value).replaceAll('"', '""')}"`;
}

function toCsv(rows) {
  const names = [...new Set(rows.flatMap(Object.keys))];
  return [names, ...rows.map((row) => names.map((name) => row[name]))].map((line) => `${line.map(csvCell).join(",")}\r\n`).join("");
}

function saveResults(name, write) {
  download(name, URL.createObjectURL(new Blob([write(matching.map((number) => records[number]))])));
}

byId("list").tHead.append(element("tr", {}, ["episode", "status", ...columns].map((name) => element("th", align(name), name))));
form.oninput = applyFilters;
form.onsubmit = (event) => event.preventDefault();
byId("earlier").onclick = () => showPage(first - PAGE);
byId("later").onclick = () => showPage(first + PAGE);
byId("save-csv").onclick = () => saveResults("results.csv", toCsv);
byId("save-json").onclick = () => saveResults("results.json", JSON.stringify);
dialog.onclick = (event) => event.target === dialog && dialog.close();
dialog.onclose = () => history.replaceState(null, "", "#episodes");
applyFilters();

const linked = /^#result-(\d+)$/.exec(location.hash);
if (linked && records[linked[1]]) openCase(Number(linked[1]));
