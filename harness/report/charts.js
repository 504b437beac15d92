// Draws the charts of charts.py with Plotly, each when it nears the screen.

const charts = JSON.parse(document.getElementById("chart-data").textContent);
const figures = [...document.querySelectorAll("figure")];
const hiddenArms = new Set();
const SYMBOLS = ["circle", "square", "diamond", "triangle-up", "x", "triangle-down", "star"];
const RAMP = ["#c9c41f", "#8bc53f", "#4ac16d", "#25ab82", "#1f948c", "#287d8e", "#33638d", "#414487", "#5b2f91", "#8a2286"];
const FONT = "Inter, system-ui, Helvetica, Arial, sans-serif";
const ON_PAPER = { ink: "#1b2230", soft: "#626c7d", line: "#e3e6eb", paper: "#ffffff" };

const token = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
const onScreen = () => Object.fromEntries(Object.keys(ON_PAPER).map((name) => [name, token(name)]));
const colour = (number) => token(`arm${number % 10}`);

// Plotly reads a subset of HTML in every label.
const inert = (text) =>
  text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;").replaceAll("\n", "<br>");
const folded = (text, width) => inert(text.replace(new RegExp(`(.{1,${width}})(?: +|$)|(.{${width}})`, "g"), "$1$2\n").trim());

function trace(series, number) {
  const tint = series.shade === null ? colour(series.arm ?? number) : RAMP[Math.round(series.shade * (RAMP.length - 1))];
  return {
    name: inert(series.name),
    hovertext: series.points.map((point) => `<b>${inert(series.name)}</b><br>${inert(point.text)}`),
    hoverinfo: "text",
    marker: { color: tint, size: series.points.length > 1 ? 7 : 10, symbol: SYMBOLS[(series.arm ?? number) % SYMBOLS.length] },
    line: { color: tint, width: 2 },
    cliponaxis: false,
  };
}

const percents = (series) => series.points.map((point) => 100 * point.y);

function whiskers(series, tint) {
  return {
    array: series.points.map((point) => 100 * ((point.high ?? point.y) - point.y)),
    arrayminus: series.points.map((point) => 100 * (point.y - (point.low ?? point.y))),
    color: `${tint}66`, thickness: 1.5, width: 0,
  };
}

/** A shift from -0.5 to 0.5, so that arms with the same score do not hide each other. */
const dodge = (number, count) => (number + 0.5) / count - 0.5;

function logTicks(xs, money) {
  const [low, high] = [Math.min(...xs), Math.max(...xs)];
  const steps = high / low > 200 ? [1] : high / low > 15 ? [1, 3] : [1, 2, 5];
  const round = Array.from({ length: 24 }, (_, power) => steps.map((step) => Number(`${step}e${power - 12}`))).flat();
  const near = round.filter((x) => x >= low / 1.5 && x <= high * 1.5);
  const ticks = near.length > 1 ? near : round.slice(round.findLastIndex((x) => x <= low), round.findIndex((x) => x >= high) + 1);
  return ticks.map((x) => [x, money ? `$${x}` : shortCount(x)]);
}

function lines(chart, shown) {
  const place = chart.scale === "log" ? Math.log10 : (x) => x;
  const xs = chart.series.flatMap((series) => series.points.map((point) => point.x));
  const ticks = chart.ticks.length ? chart.ticks : logTicks(xs, chart.x_title.includes("dollars"));
  const places = [...xs, ...ticks.map(([x]) => x)].map(place);
  const [left, right] = [Math.min(...places), Math.max(...places)];
  const width = right - left || 1;
  const byArm = chart.series[0].arm !== null;
  const spread = byArm && chart.arm === null && shown.some((series) => series.points.length > 1 || chart.ticks.length) ? Math.min(0.12, 0.03 * shown.length) : 0;
  const data = shown.map((series, number) => {
    const base = trace(series, number);
    const x = series.points.map((point) => place(point.x) + spread * width * dodge(number, shown.length));
    const looks = {
      line: { mode: "lines" },
      dashes: { mode: "lines", line: { ...base.line, width: 1, dash: "dash" } },
      marks: { mode: "markers", error_y: whiskers(series, base.line.color) },
    };
    const look = series.faint
      ? { mode: "lines", opacity: 0.3, line: { ...base.line, width: 1 }, showlegend: false }
      : series.points[0].low === null
        ? { mode: byArm || series.points.length === 1 ? "lines+markers" : "lines" }
        : { mode: "lines+markers", error_y: whiskers(series, base.line.color) };
    return { ...base, x, y: percents(series), ...(looks[series.look] ?? look) };
  });
  // Charts of differences share one scale, so that they can be read against each other.
  const scaled = (chart.signed ? charts.filter((other) => other.signed) : [chart]).flatMap((one) => one.series.flatMap((series) => series.points));
  const lowest = Math.min(0, ...scaled.map((point) => 100 * (point.low ?? 0)));
  const highest = Math.max(chart.signed ? 20 : 100, ...scaled.map((point) => 100 * (point.high ?? point.y)));
  const xaxis = {
    title: { text: chart.x_title }, showgrid: false, range: [left - 0.07 * width, right + 0.07 * width],
    tickvals: ticks.map(([x]) => place(x)), ticktext: ticks.map(([, label]) => label),
  };
  const yaxis = { title: { text: chart.y_title }, range: [lowest - 4, highest + 4], zeroline: chart.signed };
  const shade = ([from, to]) => ({
    type: "rect", yref: "paper", y0: 0, y1: 1, x0: place(from), x1: place(to), layer: "below", fillcolor: `${colour(chart.arm)}22`, line: { width: 0 },
  });
  return [data, { xaxis, yaxis, showlegend: !byArm, shapes: chart.band ? [shade(chart.band)] : [] }];
}

/** Lines of tokens or dollars, where `lines` has shares. Both axes are logarithmic. */
function amounts(chart, shown) {
  const [data, layout] = lines(chart, shown);
  const ys = chart.series.flatMap((series) => series.points.map((point) => point.y));
  const ticks = logTicks(ys, chart.y_title.includes("dollars"));
  const [tickvals, ticktext] = [0, 1].map((part) => ticks.map((tick) => tick[part]));
  const range = [Math.log10(Math.min(...ys, ...tickvals)) - 0.08, Math.log10(Math.max(...ys, ...tickvals)) + 0.08];
  const scaled = data.map((line, number) => ({ ...line, y: shown[number].points.map((point) => point.y) }));
  return [scaled, { ...layout, yaxis: { title: { text: chart.y_title }, type: "log", range, tickvals, ticktext } }];
}

function categoryAxis(chart, width) {
  const count = chart.categories.length;
  return {
    tickvals: chart.categories.map((_, number) => number),
    ticktext: chart.categories.map((name) => folded(name, width)),
    range: chart.kind === "bars" ? [-0.5, count - 0.5] : [count - 0.5, -0.5],
    showgrid: false,
  };
}

const slots = (chart, series) => series.points.map((point) => chart.categories.indexOf(point.x));

function bars(chart, shown) {
  const data = shown.map((series, number) => ({
    ...trace(series, number), type: "bar", x: slots(chart, series), y: percents(series),
    marker: { color: `${colour(series.arm)}70` },
    error_y: { ...whiskers(series, ""), color: colour(series.arm), width: 3 },
  }));
  return [data, { bargap: 0.3, bargroupgap: 0.08, xaxis: categoryAxis(chart, 16), yaxis: { title: { text: chart.y_title }, range: [0, 104] } }];
}

function dots(chart, shown) {
  const data = shown.map((series, number) => ({
    ...trace(series, number), mode: "markers", x: percents(series),
    y: slots(chart, series).map((slot) => slot + 0.7 * dodge(number, shown.length)),
    error_x: whiskers(series, colour(series.arm)),
  }));
  const band = { type: "rect", xref: "paper", x0: 0, x1: 1, layer: "below", fillcolor: "#8890a018", line: { width: 0 } };
  const bands = [...chart.categories.keys()].filter((n) => n % 2 === 0).map((n) => ({ ...band, y0: n - 0.5, y1: n + 0.5 }));
  return [data, { xaxis: { title: { text: chart.y_title }, range: [-3, 103] }, yaxis: categoryAxis(chart, 22), shapes: bands }];
}

function stack(chart, shown) {
  const data = shown.map((series, number) => ({
    ...trace(series, number), type: "bar", orientation: "h",
    marker: { color: KIND_COLOURS[series.name] ?? SPARE_COLOURS[number % SPARE_COLOURS.length] },
    x: series.points.map((point) => point.y), y: slots(chart, series),
  }));
  const legend = { orientation: "h", traceorder: "normal", x: 0, y: 1, yanchor: "bottom" };
  return [data, { barmode: "stack", bargap: 0.35, showlegend: true, legend, xaxis: { title: { text: chart.y_title } }, yaxis: categoryAxis(chart, 24) }];
}

const KIND_COLOURS = {
  correct: "#59a14f", other: "#bab0ac", "no action": "#79706e", "stale rule": "#e15759", "skipped stage": "#4e79a7",
  "other procedure": "#b07aa1", "copied example": "#76b7b2", partial: "#edc948", "collateral damage": "#9c755f",
};
const SPARE_COLOURS = ["#f28e2b", "#a0cbe8", "#d37295", "#499894", "#b6992d", "#d4a6c8"];

/** Each series is a row of the map, at its own place on the axis. Blank rows fill the gaps. */
function heat(chart) {
  const [edges, rows] = [[chart.series[0].band[0]], []];
  for (const { band: [from, to], points } of chart.series) {
    if (from - edges.at(-1) > 1e-9) edges.push(from), rows.push([]);
    edges.push(to), rows.push(points);
  }
  const cells = (read) => rows.map((row) => chart.categories.map((x) => read(row.find((point) => point.x === x))));
  const map = {
    type: "heatmap", zmin: 0, zmax: 100, xgap: 1, ygap: 1, hoverinfo: "text", hoverongaps: false,
    colorscale: [[0, "#d6403f"], [0.5, "#f3ead9"], [1, "#2f6fde"]],
    z: cells((point) => (point ? 100 * point.y : null)), hovertext: cells((point) => inert(point?.text ?? "")),
    text: cells((point) => point?.label ?? ""), texttemplate: "%{text}", textfont: { size: 10 },
    x: chart.categories, y: edges, colorbar: { thickness: 8, outlinewidth: 0, ticksuffix: "%" },
  };
  const [tickvals, ticktext] = [0, 1].map((part) => chart.ticks.map((tick) => tick[part]));
  const range = [Math.max(edges.at(-1), tickvals.at(-1)), Math.min(edges[0], 0)];
  const xaxis = { title: { text: chart.x_title }, type: "category", showgrid: false, ticks: "" };
  return [[map], { xaxis, yaxis: { title: { text: chart.y_title }, tickvals, ticktext, range, showgrid: false } }];
}

function height(chart) {
  if (chart.kind === "stack") return 110 + 38 * chart.categories.length;
  if (chart.kind === "dots") return Math.max(150, 56 + chart.categories.length * Math.max(24, 8 * chart.series.length + 8));
  if (chart.kind === "heat") {
    const [from, to] = chart.series[0].band;
    return Math.min(800, Math.max(250, 70 + (14 * chart.ticks.at(-1)[0]) / (to - from)));
  }
  return 250;
}

/** Charts side by side are equally tall. */
const rowHeight = (figure) => Math.max(...[...figure.parentNode.children].map((other) => height(charts[figures.indexOf(other)])));

const visible = (marked) => !hiddenArms.has(marked.arm);

function build(whole, theme) {
  const hidden = whole.series.flatMap((series) => series.points).filter((point) => !visible(point));
  const chart = { ...whole, categories: whole.categories.filter((name) => !hidden.some((point) => point.x === name)) };
  const shown = chart.series.filter(visible).map((series) => ({ ...series, points: series.points.filter(visible) }));
  const [data, own] = { lines, amounts, bars, dots, stack, heat }[chart.kind](chart, shown);
  const axis = (given) => ({
    gridcolor: theme.line, zerolinecolor: theme.soft, zeroline: false, automargin: true, fixedrange: true,
    ticklabelstandoff: 4, ...given, title: { standoff: 8, ...given.title, font: { size: 11.5 } },
  });
  const layout = {
    height: height(chart), margin: { l: 8, r: 10, t: 12, b: 8 }, showlegend: false, hovermode: "closest",
    font: { family: FONT, size: 11.5, color: theme.soft }, paper_bgcolor: theme.paper, plot_bgcolor: theme.paper,
    hoverlabel: { bgcolor: theme.paper, font: { family: FONT, color: theme.ink }, align: "left" },
    ...own, xaxis: axis(own.xaxis), yaxis: axis(own.yaxis),
  };
  return { data, layout };
}

function draw(figure) {
  if (figure.hidden) return;
  const { data, layout } = build(charts[figures.indexOf(figure)], onScreen());
  return Plotly.react(figure.querySelector(".plot"), data, { ...layout, height: rowHeight(figure) }, { displayModeBar: false, responsive: true });
}

function redraw() {
  figures.forEach((figure, number) => (figure.hidden = !visible(charts[number])));
  figures.filter((figure) => figure.querySelector(".js-plotly-plot")).forEach(draw);
}

/** A saved chart stands alone, so it is on white, and says what it shows, how to read it and where it is from. */
async function save(figure, format) {
  const chart = charts[figures.indexOf(figure)];
  const { data, layout } = build(chart, ON_PAPER);
  const section = figure.closest("section");
  const whiskered = chart.series.some((series) => series.points.some((point) => point.low !== null));
  const starred = JSON.stringify([chart, document.body.dataset.source]).includes("*");
  const lead = section.querySelector(".lead").textContent;
  const caption = [
    lead, chart.note, whiskered && !lead.includes("Whiskers") && "Whiskers are 95% intervals.",
    starred && "* A built-in program, not a language model.", `${document.body.dataset.source}.`,
  ];
  const heading = folded(`${section.querySelector("h2").textContent}: ${chart.title}`, 90);
  const subtitle = { text: folded(caption.filter(Boolean).join(" "), 130), font: { size: 11, color: ON_PAPER.soft } };
  const top = 36 + 19 * heading.split("<br>").length + 15 * subtitle.text.split("<br>").length;
  const title = { text: heading, subtitle, x: 0.02, y: 1, yanchor: "top", pad: { t: 26 }, font: { size: 15, color: ON_PAPER.ink } };
  const alone = { ...layout, title, showlegend: chart.kind !== "heat", legend: {}, margin: { l: 16, r: 16, t: top, b: 16 } };
  const size = { width: 820, height: Math.max(370, layout.height) + top, scale: format === "png" ? 2 : 1 };
  const address = await Plotly.toImage({ data, layout: alone }, { format, ...size });
  download(`${figure.closest("section").id}-${chart.title.replace(/\W+/g, "-")}.${format}`, address);
}

const nearing = new IntersectionObserver((entries) => {
  for (const entry of entries.filter((entry) => entry.isIntersecting)) {
    nearing.unobserve(entry.target);
    draw(entry.target);
  }
}, { rootMargin: "200px" });

figures.forEach((figure) => {
  figure.querySelector(".plot").style.height = `${rowHeight(figure)}px`;
  figure.querySelectorAll("button").forEach((button) => (button.onclick = () => save(figure, button.dataset.format)));
  nearing.observe(figure);
});

for (const button of document.querySelectorAll("[data-arm]")) {
  button.onclick = () => {
    const arm = Number(button.dataset.arm);
    if (!hiddenArms.delete(arm)) hiddenArms.add(arm);
    document.querySelectorAll(`[data-arm="${arm}"]`).forEach((twin) => (twin.ariaPressed = !hiddenArms.has(arm)));
    document.querySelectorAll(`[data-row="${arm}"]`).forEach((row) => row.classList.toggle("undrawn", hiddenArms.has(arm)));
    redraw();
  };
}

matchMedia("(prefers-color-scheme: dark)").addEventListener("change", redraw);
addEventListener("beforeprint", () => figures.forEach(draw));
