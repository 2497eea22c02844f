// What all parts of the page use. The scripts are joined into one, and share a scope.

// Makes an element. Strings among the children become text nodes, so the target's text is never
// parsed. The page's security policy forbids every other way to add markup.
function element(tag, attributes, ...children) {
  const made = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) made.addEventListener(name.slice(2), value);
    else if (value !== undefined) made.setAttribute(name, value);
  }
  made.append(...children.filter(Boolean));
  return made;
}

// Like replaceChildren(), for more children than a call can take.
function fill(parent, children) {
  parent.replaceChildren();
  for (const child of children) parent.append(child);
}

// A part of the page. `controls` go beside its title.
function section(title, controls, ...children) {
  const header = element("header", {}, element("h2", {}, title), ...controls);
  return element("section", {}, header, ...children);
}

// A field that calls `changed` with what is in it, in lower case.
function searchField(label, changed) {
  const oninput = (event) => changed(event.target.value.toLowerCase());
  return element("input", { type: "search", placeholder: label, "aria-label": label, oninput });
}

// A handler that runs the action which `actions` has for the key.
function onKeys(actions) {
  return (event) => {
    if (!Object.hasOwn(actions, event.key) || event.altKey || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    actions[event.key]();
  };
}

// Returns a function that writes nanoseconds in the report's unit, as its tables do.
function timeFormat({ name, ns, decimals }) {
  return (time) => `${(time / ns).toFixed(decimals)} ${name}`;
}

function percent(share) {
  return `${(100 * share).toFixed(1)}%`;
}

function plural(count, noun) {
  return `${count} ${noun}${count === 1 ? "" : "s"}`;
}

// Links records into trees by the index of each one's parent, and returns the roots.
function linkParents(records, parents) {
  const roots = [];
  records.forEach((record, index) => {
    record.children = [];
    record.parent = records[parents[index]];
    (record.parent?.children ?? roots).push(record);
  });
  return roots;
}
