// A table that sorts, filters and folds. Only the lines that are shown are in the document: a
// parent shows its first children and then a line for more, so a table of any size draws at once.
//
// A table is one stop for Tab. Up and Down move, Right and Left unfold and fold, and Enter opens.

const ROOTS_SHOWN = 15;
const CHILDREN_SHOWN = 6;
const LINES_UNFOLDED = 32; // the rows with the most time start unfolded, up to this many lines

// Drops the bars that are all empty, and moves marks next to names, where no scrolling hides them.
function arrangeColumns([name, ...others]) {
  const shown = others.filter(({ kind, keys }) => kind !== "bar" || keys.some((key) => key > 0));
  const isMark = (column) => column.title === "coverage";
  return [name, ...shown.filter(isMark), ...shown.filter((column) => !isMark(column))];
}

class Table {
  // `figureOf` gives the figure that a row opens to, by its index in the document's rows.
  constructor(table, figureOf) {
    this.table = { ...table, columns: arrangeColumns(table.columns) };
    this.figureOf = figureOf;
    this.rows = table.parents.map((_, index) => ({ index, limit: CHILDREN_SHOWN }));
    this.roots = linkParents(this.rows, table.parents);
    this.top = { limit: ROOTS_SHOWN };
    this.order = table.columns.find((column) => column.title === table.order);
    this.sorted = this.order;
    this.direction = -1;
    this.filter = "";
    this.headings = this.table.columns.map((column) => this.heading(column));
    this.body = element("tbody", {});
    this.unfoldLongest();
    this.draw();
  }

  section() {
    const { title, more } = this.table;
    const filter = searchField("Filter", (text) => {
      this.filter = text;
      this.draw();
    });
    const head = element("thead", {}, element("tr", {}, ...this.headings));
    const table = element("table", { role: "treegrid", "aria-label": title }, head, this.body);
    return section(
      title,
      this.rows.length > ROOTS_SHOWN ? [filter] : [],
      element("div", { class: "scroller" }, table),
      more && element("p", { class: "faint" }, more),
    );
  }

  unfoldLongest() {
    const keys = this.order?.keys ?? [];
    const folded = this.roots.slice(0, ROOTS_SHOWN);
    for (let lines = folded.length; folded.length; ) {
      const row = folded.sort((a, b) => keys[a.index] - keys[b.index]).pop();
      lines += Math.min(row.children.length, CHILDREN_SHOWN + 1);
      if (lines > LINES_UNFOLDED) return;
      row.unfolded = true;
      folded.push(...row.children.slice(0, CHILDREN_SHOWN));
    }
  }

  // --- Sorting ---

  heading(column) {
    const onclick = () => {
      const first = column.kind === "text" ? 1 : -1;
      this.direction = column === this.sorted ? -this.direction : first;
      this.sorted = column;
      this.draw();
    };
    const button = column.title && element("button", { onclick }, column.title);
    return element("th", { class: column.kind, scope: "col" }, button);
  }

  // Empty cells come last, whatever the direction.
  sort(rows) {
    if (!this.sorted) return rows;
    const { kind, texts, keys } = this.sorted;
    const collator = new Intl.Collator("en", { numeric: true });
    const compare =
      kind === "text" ? (a, b) => collator.compare(texts[a], texts[b]) : (a, b) => keys[a] - keys[b];
    return [...rows].sort(
      ({ index: a }, { index: b }) => !texts[a] - !texts[b] || this.direction * compare(a, b),
    );
  }

  matches(row) {
    const holds = (column) => column.texts[row.index].toLowerCase().includes(this.filter);
    return this.table.columns.some((column) => column.kind === "text" && holds(column));
  }

  // --- Drawing ---

  // Moves the focus to the line of `focused`, which is a row or the line after some rows.
  draw(focused) {
    // Modules are named in full, so they can be ranked across the whole tree.
    this.isFlat = this.filter || (this.table.ranks && this.sorted !== this.order);
    this.lines = new Map();
    this.body.replaceChildren();
    const rows = this.isFlat ? this.rows.filter((row) => this.matches(row)) : this.roots;
    this.addRows(rows, this.top, 0);
    this.table.columns.forEach((column, index) => {
      const order = this.direction > 0 ? "ascending" : "descending";
      if (column === this.sorted) this.headings[index].setAttribute("aria-sort", order);
      else this.headings[index].removeAttribute("aria-sort");
    });
    this.current = this.lines.get(focused) ?? this.body.firstChild;
    if (this.current) this.current.tabIndex = 0;
    if (focused) this.current.focus();
  }

  addRows(rows, parent, depth) {
    const sorted = this.sort(rows);
    const shown = sorted.length > parent.limit + 1 ? parent.limit : sorted.length;
    for (const row of sorted.slice(0, shown)) {
      this.addRow(row, depth);
      if (row.unfolded && !this.isFlat) this.addRows(row.children, row, depth + 1);
    }
    if (shown === sorted.length) return;
    const showMore = () => {
      parent.limit *= 5;
      this.draw(sorted[shown]);
    };
    const cell = this.wideCell(element("span", { class: "fold" }), `${sorted.length - shown} more`);
    this.addLine(sorted[shown], depth, { class: "more link", onclick: showMore }, [cell], {
      Enter: showMore,
    });
  }

  addRow(row, depth) {
    const folds = row.children.length > 0 && !this.isFlat;
    const subject = this.table.rows[row.index];
    const change = (state) => {
      Object.assign(row, state);
      this.draw(row);
    };
    const toggle = () => change({ unfolded: !row.unfolded });
    const open = subject < 0 ? toggle : () => change({ opened: !row.opened });
    const onclick = (event) => {
      if (String(getSelection())) return; // the text is being copied
      if (folds && event.target.matches(".fold")) toggle();
      else open();
    };
    const cells = this.table.columns.map((column) => tableCell(column, row.index));
    cells[0].prepend(element("span", { class: "fold" }));
    const attributes = {
      class: `${this.table.tones[row.index]} ${subject < 0 ? "" : "opens"}`,
      "aria-expanded": folds ? Boolean(row.unfolded) : undefined,
      onclick,
    };
    this.addLine(row, depth, attributes, cells, {
      Enter: open,
      ArrowRight: () => change({ unfolded: true }),
      ArrowLeft: () =>
        folds && row.unfolded ? toggle() : this.moveTo(this.lines.get(row.parent)),
    });
    if (row.opened)
      this.body.append(element("tr", { class: "detail" }, this.wideCell(this.figureOf(subject))));
  }

  wideCell(...children) {
    return element("td", { colspan: this.headings.length }, ...children);
  }

  addLine(row, depth, attributes, cells, actions) {
    const position = this.lines.size;
    const goTo = (to) => this.moveTo([...this.lines.values()][to]);
    const onkeydown = onKeys({
      ArrowUp: () => goTo(position - 1),
      ArrowDown: () => goTo(position + 1),
      Home: () => goTo(0),
      End: () => goTo(this.lines.size - 1),
      ...actions,
    });
    const place = { style: `--depth: ${depth}`, "aria-level": depth + 1, tabindex: -1 };
    const line = element("tr", { ...attributes, ...place, onkeydown }, ...cells);
    this.lines.set(row, line);
    this.body.append(line);
  }

  moveTo(line) {
    if (!line) return;
    this.current.tabIndex = -1;
    this.current = line;
    line.tabIndex = 0;
    line.focus();
  }
}

function tableCell({ title, kind, texts, keys }, index) {
  const text = texts[index];
  if (kind === "bar") {
    const share = Math.min(Math.max(keys[index], 0), 1);
    return element("td", { class: kind }, element("div", { style: `width: ${percent(share)}` }));
  }
  if (!text) return element("td", { class: `${kind} faint` }, "-");
  if (kind === "text")
    return element("td", { class: kind }, element("span", { class: "words" }, text));
  const isEstimate = title.startsWith("~") || text.startsWith("~");
  return element("td", { class: isEstimate ? "number estimate" : kind }, text);
}
