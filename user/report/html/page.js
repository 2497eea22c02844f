// Puts the page together, from the text report and from the document that html_data.h describes.

async function readData() {
  const packed = atob(document.getElementById("data").textContent);
  const bytes = new Uint8Array(packed.length);
  for (let i = 0; i < bytes.length; i++) bytes[i] = packed.charCodeAt(i);
  const stream = new Response(bytes).body.pipeThrough(new DecompressionStream("deflate"));
  return new Response(stream).json();
}

// The text report opens with a heading, and closes with lines such as "Summary: ...", which the
// page shows in the same words. The target's text has no line breaks, so it cannot pass for these.
function readText(text) {
  const closing = text.slice(text.indexOf("\n\nSummary: ")).split("\n").filter(Boolean);
  return {
    heading: text.slice(0, text.indexOf("\n\n")).split("\n"),
    lines: closing.map((line) => {
      const [, label, words] = line.match(/^(?:(\w+): )?(.*)/s);
      return { label, words };
    }),
  };
}

// A line that names a coverage mark, as in "[late]", looks as marked rows do.
function toneOf(words) {
  return /(^| )\[[a-z-]+\]/.test(words) ? "marked" : undefined;
}

function pageHeader([title, ...subtitles], lines) {
  const entries = lines.flatMap(({ label, words }) => [
    element("dt", {}, label),
    element("dd", { class: toneOf(words) }, words),
  ]);
  return element(
    "header",
    {},
    element("h1", {}, title),
    ...subtitles.map((text) => element("p", { class: "faint" }, text)),
    element("dl", {}, ...entries),
  );
}

function notesSection(notes) {
  if (!notes.length) return null;
  const list = element("ul", {});
  fill(list, notes.map(({ words }) => element("li", { class: toneOf(words) }, words)));
  return section("Notes", [], list);
}

function linkSections(sections) {
  const links = sections.map((each) => {
    const title = each.querySelector("h2").textContent.replace(/ \(.*/, "");
    each.id = title.toLowerCase().replace(/\W+/g, "-");
    return element("a", { href: `#${each.id}` }, title);
  });
  document.querySelector("nav").append(...links);
}

// If this fails, as in a browser that is too old, the text report stays in view.
async function drawPage() {
  const text = document.getElementById("text");
  const { heading, lines } = readText(text.querySelector("pre").textContent);
  const data = await readData();
  const time = timeFormat(data.unit);
  const figureOf = (index) => rowFigure(data.rows[index], time, data.rows[index].place);
  const labelled = (wanted) => lines.filter(({ label }) => label === wanted);
  const others = lines.filter(({ label }) => label !== "Note" && label !== "Finding");
  const sections = [
    findingsSection(labelled("Finding")),
    flameSection(data.flame, time),
    latencySection(data.rows, time),
    slowSection(data.slow, time),
    ...data.tables.map((table) =>
      table.columns.length ? new Table(table, figureOf).section() : element("p", {}, table.title),
    ),
    notesSection(labelled("Note")),
  ].filter(Boolean);
  linkSections(sections.filter((each) => each.matches("section")));
  text.before(pageHeader(heading, others), ...sections);
  text.open = false;
  document.title = `${heading[0]} - execprof-bpf`;
  document.getElementById(location.hash.slice(1))?.scrollIntoView();
}

addEventListener("DOMContentLoaded", drawPage);
