// The list of results: filters, pages, export, and the dialog that shows one.

const PAGE = 20;
const FILTERS = ["status", "model", "scaffold", "domain", "task", "condition", "length", "depth", "edits", "complexity", "family", "variant", "failure"];
const COLUMNS = ["model", "scaffold", "condition", "variant", "length", "depth", "edits", "family", "trial", "failure"];
const NUMBERS = new Set(["length", "depth", "edits", "trial"]);

const rows = await unpack(document.getElementById("records"));
const fields = rows.pop();
const form = document.getElementById("filters");
const dialog = document.getElementById("case");
const byId = (id) => document.getElementById(id);
let matching = [];
let first = 0;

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

function applyFilters() {
  const chosen = filters.filter(({ select }) => select.classList.toggle("set", select.selectedIndex > 0));
  const sought = form.elements.search.value.trim().toLowerCase();
  const tests = chosen.map(({ read, values, select }) => [read, values[select.selectedIndex - 1]]);
  const searched = ["episode", "pair", "error", "failure_detail"].map(reader);
  const fits = (row) =>
    tests.every(([read, value]) => read(row) === value) &&
    (!sought || searched.some((read) => read(row)?.toLowerCase().includes(sought)));
  matching = [...rows.keys()].filter((number) => fits(rows[number]));
  showPage(0);
}

function listRow(number) {
  const record = recordAt(number);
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
  const [record, place] = [recordAt(number), matching.indexOf(number)];
  const step = (label, to) => element("button", to === undefined ? { disabled: "" } : { onclick: () => openCase(to) }, label);
  const bar = element("div", { class: "bar" }, element("code", {}, record.episode),
    step("Previous", matching[place - 1]), step("Next", matching[place + 1]),
    element("button", { onclick: () => dialog.close(), autofocus: "" }, "Close"));
  dialog.replaceChildren(element("article", {}, bar, caseView(record, await findCase(number))));
  if (!dialog.open) dialog.showModal();
  dialog.scrollTop = 0;
  history.replaceState(null, "", `#result-${number}`);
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
byId("earlier").onclick = () => showPage(first - PAGE);
byId("later").onclick = () => showPage(first + PAGE);
byId("save-csv").onclick = () => saveResults("results.csv", toCsv);
byId("save-json").onclick = () => saveResults("results.json", JSON.stringify);
dialog.onclick = (event) => event.target === dialog && dialog.close();
dialog.onclose = () => history.replaceState(null, "", "#episodes");
applyFilters();

const linked = /^#result-(\d+)$/.exec(location.hash);
if (linked && rows[linked[1]]) openCase(Number(linked[1]));
