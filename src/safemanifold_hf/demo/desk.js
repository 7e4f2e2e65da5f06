// The review desk. Gradio runs this with `element`, `props` and `watch`. Users' text is only ever set as text.
const ACTIONS = { accept: "Accept", edit: "Edit", keep: "Keep original", remove: "Remove" };
const DONE = { accept: "Accepted", edit: "Edited", keep: "Kept", remove: "Removed" };
const KEYS = { a: "accept", e: "edit", k: "keep", r: "remove", u: "undo" };
const BECOMES = { edit: "rewritten", keep: "unchanged", remove: "blocked" };
const TAGS = { removed: "del", added: "ins" };
const REMOVED = "[removed]";
const find = (selector) => element.querySelector(selector);

// The table, whose `key` stands for the file's content, its sheet and its column.
let table = { rows: [] };
// All of the moderator's work on that table. Decisions and drafts are by row, and `history` has what each decision
// replaced. A draft is an edit that has not been saved, and is never published.
let state = emptyState();

function emptyState() {
  return { decisions: {}, drafts: {}, history: [] };
}

function store() {
  find(".desk").dataset.state = JSON.stringify({ decisions: state.decisions, drafts: Object.keys(state.drafts) });
  try {
    sessionStorage.setItem(`desk ${table.key}`, JSON.stringify({ ...state, history: state.history.slice(-200) }));
    const count = Object.keys({ ...state.decisions, ...state.drafts }).length;
    if (count) sessionStorage.setItem("desk last", JSON.stringify({ name: table.name, count }));
  } catch {
    find(".notice").textContent = "This browser cannot store your decisions. Download them before you reload.";
  }
}

// An acceptance holds only for the suggestion that was accepted.
function recalled() {
  const stored = JSON.parse(sessionStorage.getItem(`desk ${table.key}`)) ?? emptyState();
  for (const row of table.rows) {
    const decision = stored.decisions[row.index];
    if (decision?.action === "accept" && decision.text !== row.rewrite) delete stored.decisions[row.index];
  }
  return stored;
}

function make(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

function labelled(label, ...content) {
  return make("div", {}, make("small", {}, label), make("div", { className: "edits" }, ...content));
}

// What a download would publish for the row.
function published(row) {
  const decision = state.decisions[row.index];
  const suggested = row.status === "skipped" && decision ? row.original : row.rewrite;
  return { edit: decision?.text, keep: row.original, remove: REMOVED }[decision?.action] ?? suggested;
}

function controls(row) {
  const draft = state.drafts[row.index];
  if (draft === undefined) {
    const pressed = (value) => String(state.decisions[row.index]?.action === value);
    return Object.entries(ACTIONS).map(([value, label]) => make("button", { value, ariaPressed: pressed(value) }, label));
  }
  const oninput = ({ target }) => ((state.drafts[row.index] = target.value), store());
  const box = make("textarea", { value: draft, rows: 3, ariaLabel: "Your version", oninput });
  return [box, make("button", { value: "save" }, "Save"), make("button", { value: "cancel" }, "Cancel")];
}

function draw(item) {
  const { row } = item;
  const decision = state.decisions[row.index];
  const why = row.review_reasons.map((reason) => reason.replace("_", " ")).join(", ");
  const asks = `${row.urgent ? "Urgent" : "Needs review"}${why && ` (${why})`}`;
  const standing = decision ? DONE[decision.action] : row.review ? asks : "";
  const name = `Row ${row.index + 1}${row.id && ` (id ${row.id})`}`;
  const about = [name, standing, `Confidence: ${row.confidence}`, row.reason].filter(Boolean);
  const marked = row.parts.map(([text, kind]) => make(TAGS[kind] ?? "span", {}, text));
  const isYours = decision && decision.action !== "accept";
  const result = isYours ? labelled("Your version", published(row)) : labelled("Suggested", ...marked);
  item.className = decision ? "decided" : row.review ? "waiting" : "";
  item.classList.toggle("urgent", row.urgent && !decision);
  item.replaceChildren(
    make("p", { className: "about" }, about.join(" · ")),
    make("div", { className: "texts" }, labelled("Original", row.original), result),
    make("div", { className: "actions" }, ...controls(row)),
  );
}

function refresh() {
  const wanted = find("select").value;
  for (const item of find("ol").children) {
    const { index, status } = item.row;
    const own = BECOMES[state.decisions[index]?.action] ?? (["skipped", "unsupported"].includes(status) ? "unchecked" : status);
    item.hidden = !(["all", own, ...item.classList].includes(wanted) || index in state.drafts);
  }
  const waiting = table.rows.filter((row) => row.review && !state.decisions[row.index]).length;
  const [decided, drafts] = [state.decisions, state.drafts].map((each) => Object.keys(each).length);
  find(".progress").textContent = `${table.rows.length} rows, ${waiting} to review, ${decided} decided`;
  find(".notice").textContent = drafts ? `${drafts} edit(s) not saved. A download leaves those out.` : "";
  find(".undo").disabled = !state.history.length;
  store();
}

function neighbour(item, direction) {
  do item = item[direction];
  while (item?.hidden);
  return item;
}

function change(item, decision) {
  const { index } = item.row;
  if (decision) state.decisions[index] = decision;
  else delete state.decisions[index];
  delete state.drafts[index];
  draw(item);
  refresh();
}

function decide(item, decision) {
  state.history.push([item.row.index, state.decisions[item.row.index] ?? null]);
  change(item, decision);
  const next = decision || item.hidden ? neighbour(item, "nextElementSibling") : item;
  (next ?? (item.hidden ? (neighbour(item, "previousElementSibling") ?? find("select")) : item)).focus();
}

function undo() {
  if (!state.history.length) return;
  const [index, decision] = state.history.pop();
  const item = [...find("ol").children].find(({ row }) => row.index === index);
  change(item, decision);
  item.focus();
}

// The box of a removed row starts with the original. Saving that as it is must not bring it back.
function saved(row, text) {
  if (!text.trim() || (text === row.original && published(row) === REMOVED)) return { action: "remove" };
  return text === row.original ? { action: "keep" } : { action: "edit", text };
}

function act(item, action) {
  const { row } = item;
  if (action === "edit") {
    state.drafts[row.index] = ["", REMOVED].includes(published(row)) ? row.original : published(row);
    draw(item);
    refresh();
    item.querySelector("textarea").focus();
  } else if (action === "cancel") {
    change(item, state.decisions[row.index]);
    item.focus();
  } else if (action === "save") {
    decide(item, saved(row, state.drafts[row.index]));
  } else if (action === "undo") {
    undo();
  } else {
    decide(item, action === "clear" ? null : { action, ...(action === "accept" && { text: row.rewrite }) });
  }
}

find("select").addEventListener("change", refresh);
find(".undo").addEventListener("click", undo);
element.addEventListener("click", ({ target, detail }) => {
  if (target.matches("li button") && detail < 2) { // a double click's second half would land on the next row
    const isPressed = target.ariaPressed === "true" && target.value !== "edit";
    act(target.closest("li"), isPressed ? "clear" : target.value);
  }
});
element.addEventListener("keydown", (event) => {
  const item = event.target.closest("li");
  if (!item || event.isComposing) return;
  const isEditing = event.target.matches("textarea");
  if (!isEditing && (event.ctrlKey || event.metaKey || event.altKey)) return;
  const direction = { ArrowDown: "nextElementSibling", ArrowUp: "previousElementSibling" }[event.key];
  const shortcut = !(item.row.index in state.drafts) && KEYS[event.key.toLowerCase()];
  const action = isEditing ? { Enter: !event.shiftKey && "save", Escape: "cancel" }[event.key] : shortcut;
  if (action) event.repeat || act(item, action);
  else if (direction && !isEditing) neighbour(item, direction)?.focus();
  else return;
  event.preventDefault();
});

function load() {
  table = JSON.parse(JSON.stringify(props.value?.rows ? props.value : { rows: [] }));
  const last = JSON.parse(sessionStorage.getItem("desk last"));
  const howToResume = (own) => `You have ${own.count} decision(s) or draft(s) on ${own.name}. To go on, upload it and run it with the same sheet and column.`;
  find(".resume").textContent = last && !table.rows.length ? howToResume(last) : "";
  find(".desk").hidden = !table.rows.length;
  if (!table.rows.length) return find("ol").replaceChildren();
  state = recalled();
  const items = table.rows.map((row) => make("li", { row, tabIndex: 0 }));
  items.forEach(draw);
  find("ol").replaceChildren(...items);
  find("select").value = "all";
  refresh();
  items[0].focus({ preventScroll: true });
  setTimeout(() => find(".desk").scrollIntoView(), 100); // once the buttons above it have appeared
}

watch("value", load);
load();
