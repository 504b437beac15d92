// The page's scripts are joined into one module, this file first.

/** An element. Children that are strings become text nodes, so nothing from a run is ever parsed as HTML. */
function element(tag, attributes = {}, ...children) {
  const node = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node[name] = value;
    else node.setAttribute(name, value);
  }
  node.append(...children.flat().filter((child) => child || child === 0));
  return node;
}

/** The JSON that a script element holds, gzipped, in base 64. */
function unpack(script) {
  const text = atob(script.textContent);
  const bytes = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
}

function download(name, address) {
  element("a", { href: address, download: name }).click();
}

const compact = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });
const shortCount = (count) => compact.format(count).replace("K", "k");
const commas = (count) => count.toLocaleString("en");
const spoken = (name) => String(name).replaceAll("_", " ");
