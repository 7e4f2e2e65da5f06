// The review desk. Gradio runs this with `element`, `props` and `watch`. Users' text is only ever set as text.
const ACTIONS = { accept: "Accept", edit: "Edit", keep: "Keep original", remove: "Remove" };
const DONE = { accept: "Accepted", edit: "Edited", keep: "Kept", remove: "Removed" };
const KEYS = { a: "accept", e: "edit", k: "keep", r: "remove", u: "undo" };
const BECOMES = { edit: "rewritten", keep: "unchanged", remove: "blocked" };
const TAGS = { removed: "del", added: "ins" };
const find = (selector) => element.querySelector(selector);
let rows = [];
let decisions = {};
let earlier = []; // what each decision replaced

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
  const why = row.review_reasons.map((reason) => reason.replace("_", " ")).join(", ");
  const asks = `${row.urgent ? "Urgent" : "Needs review"}${why && ` (${why})`}`;
  const state = decision ? DONE[decision.action] : row.review ? asks : "";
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
    item.hidden = !["all", BECOMES[decisions[item.row.index]?.action] ?? status, item.className].includes(wanted);
  }
  const waiting = rows.filter((row) => row.review && !decisions[row.index]).length;
  find(".progress").textContent = `${rows.length} rows, ${waiting} to review, ${Object.keys(decisions).length} decided`;
  find(".desk").dataset.decisions = JSON.stringify(decisions);
}

// A decision outlasts a reload or another run, for a row that reads the same. An acceptance needs the same suggestion.
function key(row, action) {
  return JSON.stringify([row.index, row.original, action === "accept" && row.rewrite]);
}

function record(row, decision) {
  for (const action of ["accept", "other"]) sessionStorage.removeItem(key(row, action));
  delete decisions[row.index];
  if (!decision) return;
  decisions[row.index] = decision;
  sessionStorage.setItem(key(row, decision.action), JSON.stringify(decision));
}

function recalled(row) {
  return JSON.parse(sessionStorage.getItem(key(row, "accept")) ?? sessionStorage.getItem(key(row, "other")));
}

function neighbour(item, direction) {
  do item = item[direction];
  while (item?.hidden);
  return item;
}

function decide(item, decision) {
  earlier.push([item, decisions[item.row.index]]);
  record(item.row, decision);
  draw(item);
  refresh();
  const next = decision || item.hidden ? neighbour(item, "nextElementSibling") : item;
  (next ?? (item.hidden ? (neighbour(item, "previousElementSibling") ?? find("select")) : item)).focus();
}

function restore(item, decision) {
  record(item.row, decision);
  draw(item);
  refresh();
  item.focus();
}

function act(item, action) {
  const { row } = item;
  if (action === "edit") {
    item.beforeEdit = decisions[row.index];
    const value = item.beforeEdit?.text ?? (["", "[removed]"].includes(row.rewrite) ? row.original : row.rewrite);
    const box = make("textarea", { value, rows: 3, ariaLabel: "Your version" });
    box.oninput = () => (record(row, { action: "edit", text: box.value }), refresh());
    const buttons = [make("button", { value: "save" }, "Save"), make("button", { value: "cancel" }, "Cancel")];
    item.querySelector(".actions").replaceChildren(box, ...buttons);
    box.focus();
  } else if (action === "cancel") {
    restore(item, item.beforeEdit);
  } else if (action === "save") {
    record(row, item.beforeEdit);
    decide(item, { action: "edit", text: item.querySelector("textarea").value });
  } else if (action === "undo") {
    if (earlier.length) restore(...earlier.pop());
  } else {
    decide(item, action === "clear" ? null : { action });
  }
}

element.addEventListener("change", refresh);
element.addEventListener("click", ({ target }) => {
  if (target.matches("li button")) {
    const isPressed = target.ariaPressed === "true" && target.value !== "edit";
    act(target.closest("li"), isPressed ? "clear" : target.value);
  }
});
element.addEventListener("keydown", (event) => {
  const item = event.target.closest("li");
  if (!item || event.isComposing) return;
  const isEditing = event.target.matches("textarea");
  if (!isEditing && (event.ctrlKey || event.metaKey || event.altKey || item.querySelector("textarea"))) return;
  const direction = { ArrowDown: "nextElementSibling", ArrowUp: "previousElementSibling" }[event.key];
  const action = isEditing ? { Enter: !event.shiftKey && "save", Escape: "cancel" }[event.key] : KEYS[event.key.toLowerCase()];
  if (action) act(item, action);
  else if (direction && !isEditing) neighbour(item, direction)?.focus();
  else return;
  event.preventDefault();
});

function load() {
  rows = JSON.parse(JSON.stringify(props.value ?? []));
  decisions = Object.fromEntries(rows.map((row) => [row.index, recalled(row)]).filter(([, decision]) => decision));
  earlier = [];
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
