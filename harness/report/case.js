// The view of one attempt. Its data is a `Case` of case.py, with each named tuple as an array.

const chunks = new Map();
for (const script of document.querySelectorAll("script.cases")) {
  const chunk = { script, cases: null };
  for (const number of script.dataset.numbers.split(",")) chunks.set(Number(number), chunk);
}

async function findCase(number) {
  const chunk = chunks.get(number);
  return chunk && (await (chunk.cases ??= unpack(chunk.script)))[number];
}

const part = (title, ...content) => [element("h3", {}, title), ...content];
const statusBadge = (record) => element("span", { class: `status ${record.status}` }, record.status);
const shellWord = (word) => (/^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`);

function rulesView({ showings, subject }, tokens) {
  if (!showings.length) return [];
  const share = (count) => `${(100 * count) / tokens}%`;
  const marks = showings.filter((showing) => showing[3]).map(([label, name, , [from, to], state]) =>
    element("i", { class: state === "replaced" ? state : "", style: `left: ${share(from)}; width: ${share(to - from)}`, title: `${name} ${label}` }));
  const entries = showings.flatMap(([label, name, rule, where, state]) => {
    const place = where ? `shown at tokens ${where.map(commas).join("–")}` : "never shown";
    const about = element("span", { class: "soft" }, ` · ${[label, place].filter(Boolean).join(" · ")}`);
    const look = { class: state.replace(" ", "-") };
    const badge = state && element("span", { class: "status" }, state);
    return [element("dt", look, badge, element("b", {}, name), about), element("dd", look, rule)];
  });
  const ends = ["start", "evidence in blue", `request, at ${commas(tokens)} tokens`].map((text) => element("span", {}, text));
  const strip = [element("div", { class: "strip" }, marks), element("div", { class: "ends" }, ends)];
  return part(subject, ...(marks.length ? strip : []), element("dl", { class: "rules" }, entries));
}

function treesView({ tree }) {
  if (!tree.length) return [];
  const cell = (kind, sign, depth, name, note) =>
    element("code", { class: kind, style: `--depth: ${depth}` }, `${sign}${name}`, note && element("small", {}, note));
  const absent = () => element("span", { class: "absent" });
  const cells = tree.flatMap(([mark, depth, name, note]) => {
    if (mark === "-") return [cell("actual-only", "− ", depth, name, note), absent()];
    if (mark === "+") return [absent(), cell("goal-only", "+ ", depth, name, note)];
    if (mark === "~") return [cell("changed", "~ ", depth, name, note), cell("changed twin", "~ ", depth, name)];
    return [cell("", "\u00a0 ", depth, name, note), cell("twin", "\u00a0 ", depth, name)];
  });
  const heads = ["Actual", "Goal"].map((text) => element("b", {}, text));
  const key = element("p", { class: "note" }, "− should not be there, + should be there and is not, ~ other content.");
  return part("Actual tree and goal", element("div", { class: "trees" }, heads, cells), key);
}

function stepsView(title, steps) {
  const cells = steps.flatMap(([kind, text, result]) => [
    element("span", {}, kind === "gap" ? "" : kind),
    element("pre", { class: kind }, text, result && element("samp", { class: result.length > 40 ? "below" : "" }, result)),
  ]);
  return steps.length ? part(title, element("div", { class: "steps" }, cells)) : [];
}

function choicesView({ choices }) {
  const row = (tag, cells) => element("tr", {}, cells.map((text, n) => element(tag, { class: n < 3 ? "words" : "" }, text)));
  const rows = choices.map(([group, kind, text, perplexity]) => row("td", [text, group, kind, perplexity?.toPrecision(4) ?? "-"]));
  const table = element("table", {}, row("th", ["option", "set", "kind", "perplexity"]), rows);
  return choices.length ? part("Options", element("div", { class: "scroll" }, table)) : [];
}

/** A link to each request of a live episode, in the colour of its status. */
function requestsView(record, siblings) {
  const link = ({ record: other, address }) =>
    element("a", { href: address, class: `status ${other.status}`, title: other.status, "aria-current": other.request === record.request }, String(other.request));
  return record.request ? [element("p", { class: "requests", role: "navigation", "aria-label": "Requests" }, siblings.map(link))] : [];
}

function caseView(record, found, siblings) {
  const quote = (title, text) => (text === null ? [] : part(title, element("pre", { class: "quote" }, text)));
  const facts = [
    `${record.model} + ${record.scaffold}`, record.trial && `trial ${record.trial}`,
    record.request && `request ${record.request} of ${record.requests}`, `${record.domain} ${record.task}`,
    `${record.condition} condition`, found?.usage, found?.agent,
    record.served && record.served !== record.model && `served by ${record.served}`,
  ];
  const command = ["rulekeep", "show", document.body.dataset.folder, record.episode, "--model", record.model,
    "--scaffold", record.scaffold, "--trial", String(record.trial),
    ...(record.request ? ["--request", String(record.request)] : []), "--full"].map(shellWord).join(" ");
  const head = [
    ...requestsView(record, siblings),
    element("p", {}, statusBadge(record), " ", found?.verdict ?? record.error ?? spoken(record.failure ?? "")),
    element("p", { class: "note" }, facts.filter(Boolean).join(" · ")),
  ];
  const uncut = quote("The whole transcript", command);
  if (found?.lost) return [...head, element("p", { class: "caveat" }, "The run's folder holds no transcript of this attempt.")];
  if (!found) return [...head, element("p", { class: "caveat" }, "This transcript was left out to keep the page small."), ...uncut];
  return [
    ...head, ...rulesView(found, found.tokens), ...quote("Request", found.request),
    ...quote("Right answer", found.answer), ...choicesView(found), ...treesView(found),
    ...stepsView("What the agent did", found.steps), ...quote("What it was told next", found.feedback),
    ...stepsView("How it built its memory", found.memory),
    ...quote("What its memory held", found.held || null), ...quote("What it recalled", found.recalled || null),
    ...stepsView("The prompts that it sent", found.prompts), ...stepsView("Its output, and its home at the end", found.traces),
    ...uncut,
  ];
}
