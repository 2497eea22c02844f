// The flame graphs, with callers above their callees. flame.h says what is in each.
//
// Siblings that are too narrow to see are drawn as groups, which zoom like any frame. So the
// document stays small, and every frame can still be reached.

const FRAME_HEIGHT = 21;
const FRAME_SHARE_MIN = 0.003; // of the graph's width
const GROUP_SHARE = 0.04;
const HUES = { components: 28, methods: 215, modules: 160, cuda: 275 };
const HOST_CAPTION = "Widths are wall time on the host.";
const CAPTIONS = {
  settled: "Widths are estimates of each call's time with the GPU work that it caused.",
  sampled: "Widths are wall time, estimated from samples.",
};

// Sampled functions get their colour from their top-level package.
function hueOf(frame) {
  if (frame.kind !== "sampled") return HUES[frame.kind];
  let hash = 0;
  for (const letter of frame.place.split(/[.:]/)[0]) hash = (hash * 31 + letter.charCodeAt(0)) % 251;
  return frame.place ? hash : undefined;
}

function flameRoots({ names, parents, ns, calls, kinds, marks, places, estimates }) {
  const frames = names.map((name, i) => ({
    name,
    ns: ns[i],
    calls: calls[i],
    kind: kinds[i],
    mark: marks[i],
    place: places[i],
    isEstimate: estimates[i],
  }));
  const roots = linkParents(frames, parents);
  for (const frame of frames.reverse()) {
    const childrenWidth = frame.children.reduce((sum, child) => sum + child.width, 0);
    frame.children.sort((a, b) => b.width - a.width);
    frame.width = Math.max(frame.ns, childrenWidth);
    frame.self = frame.width - childrenWidth;
  }
  return roots;
}

// The frame's children as they are drawn in a graph that is `whole` nanoseconds wide.
function drawnChildren(frame, whole) {
  const drawn = [];
  let group;
  for (const child of frame.children) {
    if (child.width >= FRAME_SHARE_MIN * whole) {
      drawn.push(child);
      continue;
    }
    if (!group || group.width >= GROUP_SHARE * whole) {
      group = { isGroup: true, parent: frame, children: [], width: 0 };
      drawn.push(group);
    }
    group.children.push(child);
    group.width += child.width;
    group.name = `(${group.children.length} more)`;
  }
  return drawn.map((each) => (each.isGroup && each.children.length === 1 ? each.children[0] : each));
}

function frameLabel({ name, kind, mark, parent }) {
  const shorten = (text) => text.replace(/^component\//, "");
  const outer = `${shorten(parent?.name ?? "")}.`;
  const isInside = kind === "modules" && name.startsWith(outer);
  const label = isInside ? name.slice(outer.length) : shorten(name);
  return mark ? `[${mark}] ${label}` : label;
}

class Flame {
  constructor(roots, time) {
    this.roots = roots;
    this.time = time;
    this.search = "";
    this.status = element("p", { class: "status" });
    this.caption = element("span", {});
    this.found = element("span", { class: "faint", role: "status" });
    this.graph = element("div", { class: "flame", role: "tree", "aria-label": "Flame graph" });
    this.tabs = roots.map((root) =>
      element("button", { class: "tab", onclick: () => this.show(root) }, root.name),
    );
    this.show(roots[0]);
  }

  section() {
    const find = searchField("Find", (text) => {
      this.search = text;
      this.draw();
    });
    const keys = "Click or Enter zooms in, the arrows move, and Esc zooms out.";
    return section(
      "Flame graph",
      [...this.tabs, this.found, find],
      this.status,
      this.graph,
      element("p", { class: "faint" }, this.caption, ` ${keys}`),
    );
  }

  show(root) {
    this.root = this.zoomed = root;
    this.caption.textContent = CAPTIONS[root.name.split(" ")[0]] ?? HOST_CAPTION;
    this.roots.forEach((each, i) => this.tabs[i].setAttribute("aria-pressed", each === root));
    this.draw();
  }

  zoom(frame) {
    if (!frame) return;
    this.zoomed = frame;
    this.draw();
    this.current.box.focus();
  }

  describe(frame) {
    const about = this.root.isEstimate ? "~" : "";
    const facts = [
      about + this.time(frame.ns || frame.width),
      `${about}${percent((frame.ns || frame.width) / this.root.width)} of ${this.root.name}`,
      frame.ns && frame.children.length && `self ${about}${this.time(frame.self)}`,
      frame.calls && plural(frame.calls, "call"),
      frame.mark && `marked ${frame.mark}`,
      frame.place,
    ];
    return `${frame.name}: ${facts.filter(Boolean).join(", ")}`;
  }

  // --- Searching ---

  isMatch({ name, place, isGroup }) {
    return this.search && !isGroup && `${name} ${place}`.toLowerCase().includes(this.search);
  }

  // The time in matching frames, each moment counted once.
  matchedWidth(frame) {
    if (this.isMatch(frame)) return frame.width;
    return frame.children.reduce((sum, child) => sum + this.matchedWidth(child), 0);
  }

  // --- Drawing ---

  draw() {
    const path = [];
    for (let frame = this.zoomed; frame; frame = frame.parent) path.unshift(frame);
    this.levels = [];
    let above;
    for (const frame of path.slice(0, -1)) {
      above = this.place(frame, above, 0, 1);
      above.box.classList.add("outer");
    }
    this.current = this.placeTree(this.zoomed, above, 0);
    this.current.box.tabIndex = 0;
    const spacer = element("div", { style: `height: ${this.levels.length * FRAME_HEIGHT}px` });
    fill(this.graph, [spacer, ...this.levels.flat().map((placed) => placed.box)]);
    this.status.textContent = this.describe(this.zoomed);
    const share = this.search && percent(this.matchedWidth(this.root) / this.root.width);
    this.found.textContent = share && `${share} matches`;
  }

  placeTree(frame, above, left) {
    const whole = this.zoomed.width;
    const placed = this.place(frame, above, left, frame.width / whole);
    const isClosed = frame.isGroup || frame.width < FRAME_SHARE_MIN * whole;
    if (isClosed && frame !== this.zoomed) {
      if (this.search && this.matchedWidth(frame)) placed.box.classList.add("match");
      return placed;
    }
    for (const child of drawnChildren(frame, whole)) {
      this.placeTree(child, placed, left);
      left += child.width / whole;
    }
    return placed;
  }

  // `left` and `width` are shares of the graph's width.
  place(frame, above, left, width) {
    const depth = above ? above.depth + 1 : 0;
    const level = (this.levels[depth] ??= []);
    const position = level.length;
    const placed = { depth };
    const hue = hueOf(frame);
    const looks = {
      frame: true,
      plain: hue === undefined,
      estimate: this.root.isEstimate,
      marked: frame.mark,
      match: this.isMatch(frame),
    };
    const tell = () => (this.status.textContent = this.describe(frame));
    const box = `left: ${100 * left}%; width: ${100 * width}%; top: ${depth * FRAME_HEIGHT}px`;
    const attributes = {
      class: Object.keys(looks).filter((look) => looks[look]).join(" "),
      style: `${box}; --hue: ${hue}`,
      role: "treeitem",
      "aria-level": depth + 1,
      "aria-label": this.describe(frame),
      tabindex: -1,
      onclick: () => this.zoom(frame),
      onmousemove: tell,
      onfocus: tell,
      onkeydown: onKeys({
        Enter: () => this.zoom(frame),
        Escape: () => this.zoom(this.zoomed.parent),
        Home: () => this.zoom(this.root),
        ArrowLeft: () => this.moveTo(level[position - 1]),
        ArrowRight: () => this.moveTo(level[position + 1]),
        ArrowUp: () => this.moveTo(above),
        ArrowDown: () => this.moveTo(placed.below),
      }),
    };
    placed.box = element("div", attributes, width > 0.015 && frameLabel(frame));
    level.push(placed);
    if (above) above.below ??= placed;
    return placed;
  }

  moveTo(placed) {
    if (!placed) return;
    this.current.box.tabIndex = -1;
    this.current = placed;
    placed.box.tabIndex = 0;
    placed.box.focus();
  }
}

function flameSection(flame, time) {
  const roots = flameRoots(flame);
  return roots.length ? new Flame(roots, time).section() : null;
}
