// The picture: shows the marks on it, zooms, and turns the pointer's moves into strokes.

const MAX_ZOOM = 8;
const MAX_POINTS = 1000; // of one mark
const MIN_STEP = 0.002; // between a stroke's points, as a fraction of the picture

const [viewport, stage, svg] = ["viewport", "stage", "marks"].map((id) => document.getElementById(id));

export class Stage {
  erasing = false;
  onstart = () => null; // returns the { frame, label, colour } of a new stroke, or null to refuse it
  onstroke = () => {};
  onerase = () => {};
  #zoom = 1;
  #stroke = null;
  #panning = false;
  #view = null;
  #marks = [];
  #drawn = "";

  constructor() {
    svg.onpointerdown = (event) => this.#press(event);
    svg.onpointermove = (event) => this.#move(event);
    svg.onpointerup = svg.onpointercancel = () => this.#release();
    svg.oncontextmenu = (event) => event.preventDefault();
    viewport.addEventListener("wheel", (event) => {
      event.preventDefault();
      this.zoomBy(Math.exp(-Math.max(-120, Math.min(event.deltaY, 120)) / 400), event);
    }, { passive: false });
  }

  // Each mark is { id, points, colour }.
  show(view, marks) {
    const isNewFrame = view.frame !== this.#view?.frame;
    [this.#view, this.#marks] = [view, marks];
    if (isNewFrame) {
      stage.style.setProperty("--aspect", view.size[0] / view.size[1]);
      svg.setAttribute("viewBox", `0 0 ${view.size.join(" ")}`);
      document.getElementById("picture").src = view.picture;
      this.zoomBy(0);
      this.#release();
    }
    svg.classList.toggle("erasing", this.erasing);
    this.#draw();
  }

  // Keeps the point under `around` still, or else the middle of what is visible.
  zoomBy(factor, around) {
    const box = viewport.getBoundingClientRect();
    around ??= { clientX: box.left + box.width / 2, clientY: box.top + box.height / 2 };
    const [x, y] = fractionsOf(svg, around);
    this.#zoom = Math.max(1, Math.min(this.#zoom * factor, MAX_ZOOM));
    stage.style.setProperty("--zoom", this.#zoom);
    const { left, top, width, height } = svg.getBoundingClientRect();
    viewport.scrollBy(left + x * width - around.clientX, top + y * height - around.clientY);
  }

  #press(event) {
    if (event.button === 1 || event.shiftKey) {
      event.preventDefault();
      this.#panning = true;
    } else if (event.button === 2 || this.erasing) {
      const id = event.target.closest("g")?.dataset.id;
      if (id) this.onerase(id);
      return;
    } else if (event.button === 0) {
      const pen = this.onstart();
      this.#stroke = pen && { ...pen, lines: [[]] };
      this.#move(event);
    }
    svg.setPointerCapture(event.pointerId);
  }

  // A drag marks only what is visible. Where it leaves the picture, its line ends.
  #move(event) {
    if (this.#panning) viewport.scrollBy(-event.movementX, -event.movementY);
    if (!this.#stroke) return;
    const { lines } = this.#stroke;
    const [line, point] = [lines.at(-1), fractionsOf(svg, event)];
    const [x, y] = line.at(-1) ?? [-1, -1];
    if (![...point, ...fractionsOf(viewport, event)].every((each) => each >= 0 && each <= 1)) {
      if (line.length) lines.push([]);
    } else if (Math.hypot(point[0] - x, point[1] - y) >= MIN_STEP) {
      line.push(point.map((each) => Number(each.toFixed(4))));
      if (line.length === MAX_POINTS) lines.push([line.at(-1)]);
    }
    this.#draw();
  }

  #release() {
    const stroke = this.#stroke;
    [this.#stroke, this.#panning] = [null, false];
    const lines = stroke?.lines.filter((line) => line.length);
    if (lines?.length) this.onstroke(stroke, lines);
  }

  #draw() {
    const { size, brush } = this.#view;
    const unfinished = this.#stroke?.lines.map((points) => ({ id: "", points, colour: this.#stroke.colour }));
    const marks = [...this.#marks, ...(unfinished ?? [])].filter(({ points }) => points.length);
    const signature = JSON.stringify([size, marks]);
    if (signature === this.#drawn) return;
    this.#drawn = signature;
    svg.replaceChildren(...marks.map(({ id, points, colour }) => {
      const path = [points[0], ...points].map(([x, y]) => `${x * size[0]},${y * size[1]}`).join(" ");
      const layers = [["black", 1.6], ["white", 1.35], [`rgb(${colour})`, 1]];
      const group = shape("g", { "data-id": id });
      group.append(...layers.map(([stroke, width]) =>
        shape("polyline", { points: path, stroke, "stroke-width": brush * width })));
      return group;
    }));
  }
}

function fractionsOf(element, { clientX, clientY }) {
  const { left, top, width, height } = element.getBoundingClientRect();
  return [(clientX - left) / width, (clientY - top) / height];
}

function shape(tag, attributes) {
  const element = document.createElementNS(svg.namespaceURI, tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  return element;
}
