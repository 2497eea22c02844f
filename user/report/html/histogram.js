// Latency histograms: one for each of the longest stages, and one under any row that is opened.

const HISTOGRAMS_SHOWN = 6;

function histogramBins({ edges, counts }, time) {
  const most = Math.max(...counts);
  const ranges = counts.map(
    (count, bin) => `${time(edges[bin])} to ${time(edges[bin + 1])}: ${plural(count, "call")}`,
  );
  const bins = counts.map((count, bin) => {
    // The rare calls are the ones that are looked for, so none is rounded away.
    const height = count ? `max(3px, ${percent(count / most)})` : 0;
    return element("div", { title: ranges[bin] }, element("div", { style: `height: ${height}` }));
  });
  const label = ranges.filter((_, bin) => counts[bin]).join("; ");
  const ends = [time(edges[0]), "log scale", time(edges.at(-1))];
  return [
    element("div", { class: "bins", role: "img", "aria-label": label }, ...bins),
    element("div", { class: "axis" }, ...ends.map((text) => element("span", {}, text))),
  ];
}

// `notes` are more lines for the caption.
function rowFigure(row, time, ...notes) {
  const latency = `, p50 ~${time(row.p50)}, p99 ~${time(row.p99)}`;
  const lines = [...notes, plural(row.calls, "call") + (row.calls ? latency : "")];
  const caption = element(
    "figcaption",
    {},
    element("b", {}, row.name),
    row.mark && ` [${row.mark}]`,
    ...lines.filter(Boolean).map((line) => element("div", { class: "faint" }, line)),
  );
  const bins = row.histogram ? histogramBins(row.histogram, time) : [];
  const parts = [...bins, splitBar(row.split, time)];
  return element("figure", { class: row.mark ? "marked" : undefined }, caption, ...parts);
}

function latencySection(rows, time) {
  const stages = rows.filter((row) => row.stage && row.calls > 1).sort((a, b) => b.ns - a.ns);
  if (!stages.length) return null;
  const pipelinesDiffer = stages.some((row) => row.pipeline !== stages[0].pipeline);
  const figures = stages
    .slice(0, HISTOGRAMS_SHOWN)
    .map((row) => rowFigure(row, time, pipelinesDiffer && row.pipeline));
  const words = "Wall time on the host. Click a row of a table for its own histogram.";
  const hint = element("span", { class: "faint" }, words);
  return section("Latency", [hint], element("div", { class: "figures" }, ...figures));
}
