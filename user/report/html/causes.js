// Why: the findings, the cause of each slow request, and bars of where a thread's time went.

const SPLIT_PARTS = [
  { name: "CPU", hue: 150 },
  { name: "run queue", hue: 45 },
  { name: "GIL", hue: 0 },
  { name: "garbage collection", hue: 320 },
  { name: "CUDA", hue: 265 },
  { name: "blocked", hue: 205 },
];
const LEGEND_SHARE_MIN = 0.005;

// `split` has the nanoseconds of each part, or is null.
function splitBar(split, time) {
  const whole = split?.reduce((sum, ns) => sum + ns);
  if (!whole) return null;
  const parts = SPLIT_PARTS.map((part, i) => ({ ...part, ns: split[i] })).filter(
    ({ ns }) => ns >= LEGEND_SHARE_MIN * whole,
  );
  const pieces = parts.map(({ name, hue, ns }) =>
    element("div", { title: `${name}: ${time(ns)}`, style: `--hue: ${hue}; flex: ${ns}` }),
  );
  const legend = parts.map(({ name, hue, ns }) =>
    element("span", { style: `--hue: ${hue}` }, `${name} ${percent(ns / whole)}`),
  );
  return element(
    "div",
    { class: "split" },
    element("div", { class: "stack" }, ...pieces),
    element("div", { class: "legend" }, ...legend),
  );
}

function findingsSection(findings) {
  if (!findings.length) return null;
  const cards = findings.map(({ words }) => element("p", { class: "finding" }, words));
  return section("Findings", [], ...cards);
}

function slowSection(requests, time) {
  if (!requests.length) return null;
  const lines = requests.map(({ name, process, begin, ns, explanation, split }) => {
    const when = `at ${(begin / 1e9).toFixed(1)} s${process && ` in ${process}`}`;
    const facts = `${name} ${when} took ${time(ns)}`;
    const words = [element("b", {}, explanation), element("div", { class: "faint" }, facts)];
    return element("div", { class: "slow" }, element("div", {}, ...words), splitBar(split, time));
  });
  return section("Slow requests", [], ...lines);
}
