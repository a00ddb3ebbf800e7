// Turns clicks and keys into edits. Undo and redo cover only what this tab did since it was loaded.

import { byId, counted, setText, showSidebar } from "./sidebar.js";
import { Stage } from "./stage.js";
import { Store } from "./store.js";

const KEYS = { b: "back", n: "next", z: "undo", y: "redo", e: "erase", p: "show", "+": "zoom-in", "=": "zoom-in", "-": "zoom-out" };

const store = new Store();
const stage = new Stage();
const [undoable, redoable] = [[], []]; // each step is { edits, inverse, frame }
const [behind, ahead] = [[], []]; // the frames that Back and Next return to
let chosen; // a class's id. Once that class is deleted, none is chosen
let notice = "";
let justAddedClass = false;

// All that the page displays. `classes` and `marks` leave out what is removed.
function state() {
  const saved = store.document;
  const live = (items) => [...items].filter(([, item]) => !item.removed).map(([id, item]) => ({ id, ...item }));
  const classes = live(saved.classes);
  const marks = live(saved.marks).filter(({ label, frame }) =>
    classes.some(({ id }) => id === label) && !saved.frames.get(frame)?.removed);
  chosen ??= classes[0]?.id;
  const current = classes.find(({ id }) => id === chosen);
  const isDropped = Boolean(saved.frames.get(store.view.frame)?.removed);
  return { view: store.view, saved, classes, marks, chosen, current, isDropped };
}

function render() {
  if (!store.view) return showStatus([]);
  const now = state();
  const { view, saved, marks } = now;
  if (location.hash !== `#${view.frame}`) history.replaceState(null, "", `#${view.frame}`);
  setText("title", view.titles[view.frame] + (now.isDropped ? " (dropped)" : ""));
  byId("prediction").hidden = !(view.prediction && byId("show").checked);
  if (view.prediction && byId("prediction").src !== view.prediction) byId("prediction").src = view.prediction;
  const usable = { back: behind.length, undo: undoable.length, redo: redoable.length, edit: now.current, drop: !now.isDropped };
  for (const [id, isUsable] of Object.entries(usable)) byId(id).disabled = !isUsable;
  byId("erase").setAttribute("aria-pressed", stage.erasing);
  showSidebar(now, { choose, goTo: (frame) => goTo({ frame }), restore: (kind, id) => change(kind, id, { removed: false }) });
  showStatus(marks);
  stage.show(view, marks.filter(({ frame }) => frame === view.frame)
    .map(({ id, points, label }) => ({ id, points, colour: saved.classes.get(label).colour })));
}

function showStatus(marks) {
  const waiting = store.pending.length;
  const frames = new Set(marks.map(({ frame }) => frame)).size;
  let [text, kind] = [`Saved. Marks: ${marks.length}. Frames: ${frames}.`, ""];
  if (store.failure && waiting) {
    [text, kind] = [`Not saved: ${store.failure}. This browser keeps ${counted(waiting, "change")} until then.`, "error"];
  } else if (store.failure) [text, kind] = [`Not connected: ${store.failure}.`, "error"];
  else if (waiting) [text, kind] = [`Saving ${counted(waiting, "change")}…`, "waiting"];
  else if (!store.view) text = "Loading…";
  if (notice) [text, kind] = [store.failure ? `${notice} ${text}` : notice, "error"];
  setText("status", text);
  byId("status").className = kind;
}

// The notice stays until the user's next edit or choice of a class.
function warn(text) {
  notice = text;
  render();
}

function choose(id) {
  [chosen, stage.erasing] = [id, false];
  warn("");
}

function perform(edits, frame) {
  const saved = store.document;
  const inverse = edits.map(({ kind, id, fields }) => {
    const old = saved[kind].get(id);
    if (!old && kind === "marks") return { kind, id, fields: { removed: true } };
    return { kind, id, fields: Object.fromEntries(Object.keys(fields).map((key) => [key, old?.[key] ?? false])) };
  });
  // A redone mark exists already, as a removed one.
  const again = edits.map((edit, n) => (inverse[n].fields.removed ? { ...edit, fields: { removed: false } } : edit));
  undoable.push({ edits: again, inverse, frame });
  redoable.length = 0;
  notice = "";
  store.edit(edits);
}

function change(kind, id, fields, frame) {
  perform([{ kind, id, fields }], frame);
}

function reverse(from, to) {
  const { edits, inverse, frame } = from.pop();
  to.push({ edits: inverse, inverse: edits, frame });
  notice = "";
  store.edit(inverse);
  if (frame && frame !== store.view.frame) goTo({ frame });
}

// Notes the frame that is left in `trail`.
async function goTo(wanted, trail = behind) {
  const left = store.view.frame;
  await store.show(wanted);
  if (store.view.frame !== left && trail.at(-1) !== left) trail.push(left);
  render();
}

function returnTo(from, trail) {
  const frame = from.pop();
  if (!frame) return goTo({ next: true });
  return store.document.frames.get(frame)?.removed && from === ahead ? returnTo(from, trail) : goTo({ frame }, trail);
}

// Why `name` cannot be that of the class `id`, or "".
function nameProblem(name, id) {
  const { pattern, rule, reserved } = store.view.names;
  const others = state().classes.filter((each) => each.id !== id).map((each) => each.name.toLowerCase());
  if (!name) return "Type a name.";
  if (!new RegExp(pattern).test(name)) return `Choose another name: ${rule}.`;
  return [...reserved, ...others].includes(name.toLowerCase()) ? `The name ${name} is taken.` : "";
}

const typedIn = (id) => byId(id).value.trim().replace(/\s+/g, " ");

byId("new-class").onsubmit = (event) => {
  event.preventDefault();
  const [name, id] = [typedIn("name"), crypto.randomUUID()];
  if (!store.view) return;
  if (nameProblem(name)) return warn(nameProblem(name));
  const { palette } = store.view;
  store.edit([{ kind: "classes", id, fields: { name, colour: palette[store.document.classes.size % palette.length] } }]);
  byId("name").value = "";
  justAddedClass = true;
  choose(id);
};
byId("name").oninput = byId("name").onpointerdown = () => { justAddedClass = false; };

byId("edit").onclick = () => {
  const { id, name, colour } = state().current;
  byId("new-name").value = name;
  byId("new-name").oninput = ({ target }) => target.setCustomValidity(nameProblem(typedIn("new-name"), id));
  byId("new-name").setCustomValidity("");
  byId("colour").value = `#${colour.map((each) => each.toString(16).padStart(2, "0")).join("")}`;
  byId("editor").onsubmit = ({ submitter }) => {
    const channels = byId("colour").value.match(/\w\w/g).map((each) => parseInt(each, 16));
    if (submitter.id === "save") change("classes", id, { name: typedIn("new-name"), colour: channels });
    if (submitter.id === "delete") change("classes", id, { removed: true });
  };
  byId("editor").showModal();
};

stage.onstart = () => {
  const { view, classes, current, isDropped } = state();
  document.activeElement.blur();
  if (isDropped) warn("This frame is dropped. Restore it, or go to the next one.");
  else if (!current) warn(classes.length ? "The chosen class was deleted. Choose another." : "Add a class first.");
  else return { frame: view.frame, label: current.id, colour: current.colour };
  return null;
};
stage.onstroke = ({ frame, label }, lines) => {
  perform(lines.map((points) => ({ kind: "marks", id: crypto.randomUUID(), fields: { frame, label, points } })), frame);
};
stage.onerase = (id) => change("marks", id, { removed: true }, store.view.frame);

byId("back").onclick = () => returnTo(behind, ahead);
byId("next").onclick = () => returnTo(ahead, behind);
byId("drop").onclick = () => {
  change("frames", store.view.frame, { removed: true }, store.view.frame);
  returnTo(ahead, []);
};
byId("undo").onclick = () => reverse(undoable, redoable);
byId("redo").onclick = () => reverse(redoable, undoable);
byId("erase").onclick = () => {
  stage.erasing = !stage.erasing;
  render();
};
byId("zoom-in").onclick = () => stage.zoomBy(1.5);
byId("zoom-out").onclick = () => stage.zoomBy(1 / 1.5);
byId("show").onchange = render;

window.onkeydown = (event) => {
  const key = event.key.toLowerCase();
  const isDigit = /^\d$/.test(key);
  const hasModifier = event.ctrlKey || event.metaKey || event.altKey;
  // After a class is added, the name box takes the next name, but a digit still chooses a class.
  const isTyping = event.target === byId("name") && !(justAddedClass && isDigit);
  if (!store.view || isTyping || byId("editor").open || (hasModifier && !["z", "y"].includes(key))) return;
  if (!isDigit && !KEYS[key]) return;
  event.preventDefault();
  if (event.repeat) return;
  if (isDigit) {
    const picked = state().classes[(Number(key) + 9) % 10];
    document.activeElement.blur();
    if (picked) choose(picked.id);
  } else byId(key === "z" && event.shiftKey ? "redo" : KEYS[key]).click();
};
window.onbeforeunload = (event) => {
  if (store.pending.length) event.preventDefault();
};
window.onerror = (message) => warn(`The last action failed: ${message}`);

store.onchange = render;
store.onrefusal = (reason) => warn(`A change was not saved: ${reason}.`);
store.start();
