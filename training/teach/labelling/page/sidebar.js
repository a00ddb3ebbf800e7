// The lists of classes and frames, and the advice on what to do next.

const ENOUGH_FRAMES = 10;
const ENOUGH_FRAMES_OF_A_CLASS = 3;
const GOOD_SHARE = 0.8;

export const byId = (id) => document.getElementById(id);
export const counted = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;
const percent = (share) => `${Math.round(100 * share)}%`;

// `classes` and `marks` are those that count, and `actions` has what a click on a row does.
export function showSidebar({ view, saved, classes, marks, chosen }, actions) {
  const rows = classes.map((each) => {
    const own = marks.filter(({ label }) => label === each.id);
    const frames = new Set(own.map(({ frame }) => frame)).size;
    return { ...each, marks: own.length, frames, right: view.heldOut[each.id] };
  });
  fill("classes", rows.map((row, index) => ({
    id: row.id,
    text: row.name,
    key: index < 10 ? (index + 1) % 10 : "",
    colour: row.colour,
    note: noteOn(row),
    lacking: row.frames < ENOUGH_FRAMES_OF_A_CLASS || row.right < GOOD_SHARE,
    pressed: row.id === chosen,
    click: () => actions.choose(row.id),
  })));
  const frames = [...new Set(marks.map(({ frame }) => frame))];
  fill("marked", frames.map((id) => (
    { id, text: view.titles[id], pressed: id === view.frame, click: () => actions.goTo(id) }
  )));
  const removed = ["classes", "frames"].flatMap((kind) =>
    [...saved[kind]].filter(([, item]) => item.removed).map(([id, item]) => ({
      id: `${kind} ${id}`,
      text: `Restore ${item.name ?? `frame ${view.titles[id] ?? id}`}`,
      click: () => actions.restore(kind, id),
    })));
  fill("removed", removed);
  byId("removed-title").hidden = !removed.length;

  const shares = rows.map(({ right }) => right).filter((each) => each !== undefined);
  const mean = shares.reduce((sum, each) => sum + each, 0) / shares.length;
  setText("advice", adviceOn(rows, frames.length));
  setText("quality", shares.length
    ? `On average, ${percent(mean)} of a class's marks are predicted right from the other frames' marks.`
    : "");
  setText("command", rows.filter((row) => row.marks).length > 1 ? view.command : "");
  byId("command").hidden = !byId("command").textContent;
}

// Leaves unchanged text alone, so that it stays selected and is not read out again.
export function setText(id, text) {
  if (byId(id).textContent !== text) byId(id).textContent = text;
}

function noteOn({ marks, frames, right }) {
  if (!marks) return "No marks yet, so it will not be learnt";
  const score = right === undefined ? "" : `, ${percent(right)} right`;
  return `${counted(marks, "mark")} on ${counted(frames, "frame")}${score}`;
}

function adviceOn(rows, frames) {
  const named = (test) => rows.filter(test).map(({ name }) => `“${name}”`).join(", ");
  const unmarked = named(({ marks }) => !marks);
  const rare = named((row) => row.frames < ENOUGH_FRAMES_OF_A_CLASS);
  const weak = named(({ right }) => right < GOOD_SHARE);
  if (rows.length < 2) return "Add two or more classes: your kinds of ground, and what to keep away from.";
  if (unmarked) return `Click on two or three spots of ${unmarked}, or drag a line across.`;
  if (rare) return `Correct the colours where they are wrong. Then mark ${rare} on more frames.`;
  if (frames < ENOUGH_FRAMES) return `Mark about ${counted(ENOUGH_FRAMES - frames, "more frame")}.`;
  if (weak) return `Add marks where ${weak} is predicted wrongly, or train with this command.`;
  return "That is enough to start with. Train with this command.";
}

// Keeps the rows that are there already, since a click is lost if its button is replaced meanwhile.
function fill(listId, rows) {
  const list = byId(listId);
  const old = new Map([...list.children].map((item) => [item.dataset.id, item]));
  const items = rows.map((row) => {
    const item = old.get(row.id) ?? newRow(row.id);
    const [button, note] = item.children;
    const [key, swatch, text] = button.children;
    for (const [element, value] of [[key, row.key], [text, row.text], [note, row.note]]) {
      if (element.textContent !== `${value ?? ""}`) element.textContent = value ?? "";
    }
    key.hidden = swatch.hidden = !row.colour;
    swatch.style.background = `rgb(${row.colour})`;
    note.className = row.lacking ? "lacking" : "";
    button.setAttribute("aria-pressed", Boolean(row.pressed));
    button.onclick = row.click;
    return item;
  });
  if (items.length !== old.size || items.some((item, index) => item !== list.children[index])) {
    list.replaceChildren(...items);
  }
}

function newRow(id) {
  const [item, button, key, swatch, text, note] =
    ["li", "button", "kbd", "span", "span", "small"].map((tag) => document.createElement(tag));
  swatch.className = "swatch";
  button.append(key, swatch, text);
  item.append(button, note);
  item.dataset.id = id;
  return item;
}
