// The review desk. Gradio runs this with `element`, `props` and `watch`. Users' text is only ever set as text.
const ACTIONS = { accept: "Accept", edit: "Edit", keep: "Keep original", remove: "Remove" };
const DONE = { accept: "Accepted", edit: "Edited", keep: "Kept", remove: "Removed" };
const KEYS = { a: "accept", e: "edit", k: "keep", r: "remove", u: "undo" };
const TAGS = { removed: "del", added: "ins" };
const find = (selector) => element.querySelector(selector);
let rows = [];
let decisions = {};

function make(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

function labelled(label, ...content) {
  return make("div", {}, make("small", {}, label), make("div", { className: "edits" }, ...content));
}

function draw(item) {
  const { row } = item;
  const decision = decisions[row.index];
  const marked = row.parts.map(([text, kind]) => make(TAGS[kind] ?? "span", {}, text));
  const yours = { edit: decision?.text, keep: row.original, remove: "[removed]" }[decision?.action];
  const state = decision ? DONE[decision.action] : row.review ? "Needs review" : "";
  const about = [`Row ${row.index + 1}`, state, `Confidence: ${row.confidence}`, row.reason].filter(Boolean);
  const buttons = Object.entries(ACTIONS).map(([value, label]) =>
    make("button", { value, ariaPressed: String(decision?.action === value) }, label),
  );
  const result = yours === undefined ? labelled("Suggested", ...marked) : labelled("Your version", yours);
  item.className = decision ? "decided" : row.review ? "waiting" : "";
  item.replaceChildren(
    make("p", { className: "about" }, about.join(" · ")),
    make("div", { className: "texts" }, labelled("Original", row.original), result),
    make("div", { className: "actions" }, ...buttons),
  );
}

function refresh() {
  const wanted = find("select").value;
  for (const item of find("ol").children) {
    const status = ["skipped", "unsupported"].includes(item.row.status) ? "unchecked" : item.row.status;
    item.hidden = !["all", status, item.className].includes(wanted);
  }
  const waiting = rows.filter((row) => row.review && !decisions[row.index]).length;
  find(".progress").textContent = `${rows.length} rows, ${waiting} to review, ${Object.keys(decisions).length} decided`;
  find(".desk").dataset.decisions = JSON.stringify(decisions);
}

function neighbour(item, direction) {
  do item = item[direction];
  while (item?.hidden);
  return item;
}

function decide(item, decision) {
  if (decision) decisions[item.row.index] = decision;
  else delete decisions[item.row.index];
  draw(item);
  refresh();
  const next = decision || item.hidden ? neighbour(item, "nextElementSibling") : item;
  (next ?? (item.hidden ? (neighbour(item, "previousElementSibling") ?? find("select")) : item)).focus();
}

function act(item, action) {
  if (action === "edit") {
    const value = decisions[item.row.index]?.text ?? (item.row.status === "rewritten" ? item.row.rewrite : item.row.original);
    const box = make("textarea", { value, rows: 3, ariaLabel: "Your version" });
    const buttons = [make("button", { value: "save" }, "Save"), make("button", { value: "cancel" }, "Cancel")];
    item.querySelector(".actions").replaceChildren(box, ...buttons);
    box.focus();
  } else if (action === "cancel") {
    draw(item);
    item.focus();
  } else if (action === "save") {
    decide(item, { action: "edit", text: item.querySelector("textarea").value });
  } else {
    decide(item, action === "undo" ? null : { action });
  }
}

element.addEventListener("change", refresh);
element.addEventListener("click", ({ target }) => {
  if (target.matches("li button")) {
    const isUndo = target.ariaPressed === "true" && target.value !== "edit";
    act(target.closest("li"), isUndo ? "undo" : target.value);
  }
});
element.addEventListener("keydown", (event) => {
  const item = event.target.closest("li");
  if (!item || event.isComposing) return;
  const isEditing = event.target.matches("textarea");
  if (!isEditing && (event.ctrlKey || event.metaKey || event.altKey)) return;
  const direction = { ArrowDown: "nextElementSibling", ArrowUp: "previousElementSibling" }[event.key];
  const action = isEditing ? { Enter: !event.shiftKey && "save", Escape: "cancel" }[event.key] : KEYS[event.key.toLowerCase()];
  if (action) act(item, action);
  else if (direction && !isEditing) neighbour(item, direction)?.focus();
  else return;
  event.preventDefault();
});

function load() {
  rows = JSON.parse(JSON.stringify(props.value ?? []));
  decisions = {};
  const items = rows.map((row) => make("li", { row, tabIndex: 0 }));
  items.forEach(draw);
  find("ol").replaceChildren(...items);
  find("select").value = "all";
  find(".desk").hidden = !rows.length;
  refresh();
  items[0]?.focus();
}

watch("value", load);
load();
