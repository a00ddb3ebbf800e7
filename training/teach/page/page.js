"use strict";

const byId = (id) => document.getElementById(id);
const canvas = byId("marks");
let view = { frame: location.hash.slice(1), classes: [], marks: [] };
let label = 0;
let stroke = null;
let queue = Promise.resolve();

// Requests go one at a time, so that quick clicks keep their order.
function act(request) {
  queue = queue.then(async () => {
    try {
      const body = JSON.stringify({ frame: view.frame, ...request });
      const headers = { "Content-Type": "application/json" };
      const answer = await (await fetch("act", { method: "POST", headers, body })).json();
      if (answer.error) return say(answer.error, true);
      view = answer;
      if (request.action === "class") label = view.classes.length - 1;
      show();
    } catch {
      say("Not saved: the command has stopped. Start it again, and reload.", true);
    }
  });
}

function say(text, isError) {
  byId("status").textContent = text;
  byId("status").className = isError ? "error" : "";
}

function element(tag, text) {
  return Object.assign(document.createElement(tag), { textContent: text });
}

function choice(isChosen, choose, ...parts) {
  const button = Object.assign(element("button", ""), { onclick: choose });
  button.setAttribute("aria-pressed", isChosen);
  button.append(...parts);
  return button;
}

function chooseClass(index) {
  if (index < view.classes.length) label = index;
  show();
}

function show() {
  label = Math.max(0, Math.min(label, view.classes.length - 1));
  history.replaceState(null, "", `#${view.frame}`);
  byId("title").textContent = view.title;
  byId("picture").src = view.picture;
  byId("prediction").hidden = !(view.prediction && byId("show").checked);
  if (view.prediction) byId("prediction").src = view.prediction;
  byId("classes").replaceChildren(...view.classes.map(({ name, colour }, index) => {
    const swatch = Object.assign(element("span", ""), { className: "swatch" });
    swatch.style.background = `rgb(${colour})`;
    const key = element("kbd", index < 10 ? (index + 1) % 10 : "");
    return choice(index === label, () => chooseClass(index), key, swatch, name);
  }));
  byId("marked").replaceChildren(...view.marked.map(({ frame, title }) =>
    choice(frame === view.frame, () => act({ action: "show", frame }), title)));
  say(`Saved. Marks: ${view.total}. Frames: ${view.marked.length}.`, false);
  draw();
}

function draw() {
  const { clientWidth: width, clientHeight: height } = canvas;
  const pen = Object.assign(canvas, { width, height }).getContext("2d");
  pen.lineCap = pen.lineJoin = "round";
  for (const mark of [...view.marks, ...(stroke ? [stroke] : [])]) {
    pen.beginPath();
    for (const [x, y] of mark.points) pen.lineTo(x * width, y * height);
    pen.lineTo(mark.points.at(-1)[0] * width + 0.1, mark.points.at(-1)[1] * height);
    const colour = `rgb(${view.classes[mark.label].colour})`;
    for (const [style, extra] of [["black", 6], ["white", 4], [colour, 0]]) {
      Object.assign(pen, { strokeStyle: style, lineWidth: Math.max(width, height) / 80 + extra }).stroke();
    }
  }
}

function pointOf(event) {
  return [event.offsetX / canvas.clientWidth, event.offsetY / canvas.clientHeight];
}

canvas.onpointerdown = (event) => {
  if (event.button !== 0) return;
  if (!view.classes.length) return say("Add a class first.", true);
  byId("name").blur();
  canvas.setPointerCapture(event.pointerId);
  stroke = { frame: view.frame, label, points: [pointOf(event)] };
  draw();
};
canvas.onpointermove = (event) => {
  if (!stroke) return;
  stroke.points.push(pointOf(event));
  draw();
};
canvas.onpointerup = canvas.onpointercancel = () => {
  if (stroke) act({ action: "mark", ...stroke });
  stroke = null;
};
byId("picture").onload = ({ target }) => {
  byId("stage").style.setProperty("--aspect", target.naturalWidth / target.naturalHeight);
  draw();
};
byId("new-class").onsubmit = (event) => {
  event.preventDefault();
  act({ action: "class", name: byId("name").value });
  byId("name").value = "";
};
byId("next").onclick = () => act({ action: "next" });
byId("undo").onclick = () => act({ action: "undo" });
byId("show").onchange = show;
window.onresize = draw;
window.onkeydown = (event) => {
  const key = event.key.toLowerCase();
  if (event.target === byId("name") || (key !== "z" && (event.ctrlKey || event.metaKey))) return;
  if (/^\d$/.test(key)) chooseClass((Number(key) + 9) % 10);
  else byId({ n: "next", z: "undo", p: "show" }[key])?.click();
};
act({ action: "show" });
