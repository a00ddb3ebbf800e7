// The chart is drawn at its size in pixels, so that its text is as large in any window.
const svg = document.querySelector("svg"), video = document.querySelector("video");
const tooltip = document.querySelector("#tooltip");
const LEFT = 34, RIGHT = 12, TITLE = 24, HEIGHT = 130, AXIS = 40, HIGHEST_RISK = 3, PAUSE_MS = 800;
const start = points.length ? points[0].start : 0, length = end - start || 1;
const longest = Math.max(...points.map(each => Math.max(each.clearance_m, each.measured_m)), 1);
const panels = [
  {title: "Clearance in metres", top: Math.ceil(longest), lines: {measured_m: "#111", clearance_m: "var(--line)"}},
  {title: "Risk", top: HIGHEST_RISK, limit: 1, lines: {risk: "#555"}},
].filter(panel => panel.limit || points.some(each => each.clearance_m !== null));
let width, cursor, resume;

const x = place => LEFT + (width - LEFT - RIGHT) * (place - start) / length;
const middle = point => timed ? point.start : point.start + 0.5;

function draw(tag, attributes, text = "") {
  const element = svg.appendChild(document.createElementNS(svg.namespaceURI, tag));
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.textContent = text;
  return element;
}

function ticks(from, to, most, least) {
  const rough = Math.max((to - from) / most, least), power = 10 ** Math.floor(Math.log10(rough));
  const step = [1, 2, 5, 10].map(each => each * power).find(each => each >= rough);
  const first = Math.ceil(from / step - 1e-9), count = Math.floor(to / step + 1e-9) - first + 1;
  return Array.from({length: count}, (_, index) => +((first + index) * step).toFixed(3));
}

function drawPanel(panel, top) {
  const y = value => top + HEIGHT * (1 - Math.min(value / panel.top, 1));
  draw("text", {x: LEFT, y: top - 6, "font-weight": "bold"}, panel.title);
  draw("rect", {x: LEFT, y: top, width: width - LEFT - RIGHT, height: HEIGHT, fill: "#f7f7f7"});
  for (const state of ["held", "doubt", "fault", "outage"]) {  // the gravest lies on top
    for (const point of points.filter(each => each.state === state)) {
      const box = {x: x(point.start), y: top, width: Math.max(2, x(point.end) - x(point.start)), height: HEIGHT};
      draw("rect", {...box, class: state, fill: `var(--${state})`, "shape-rendering": "crispEdges"});
    }
  }
  for (const value of ticks(0, panel.top, 5, 1)) {
    const style = value === panel.limit ? {stroke: "#111", "stroke-dasharray": 5} : {stroke: "#0002"};
    draw("line", {x1: LEFT, x2: width - RIGHT, y1: y(value), y2: y(value), ...style});
    draw("text", {x: LEFT - 5, y: y(value) + 4, "text-anchor": "end"}, value);
  }
  for (const [name, stroke] of Object.entries(panel.lines)) {
    // A line breaks where there is no value, and a lone point is a dot.
    const steps = points.map((point, index) => {
      if (point[name] === null) return "";
      const joins = timed && index && points[index - 1][name] !== null;
      return `${joins ? "L" : "M"}${x(middle(point)).toFixed(1)},${y(point[name]).toFixed(1)}h0`;
    });
    const pen = {stroke, "stroke-width": timed ? 2 : 6, "stroke-linecap": "round", "stroke-linejoin": "round"};
    draw("path", {d: steps.join(""), class: name, fill: "none", ...pen});
  }
  for (const point of panel.limit ? [] : points.filter(each => each.error)) {
    draw("circle", {cx: x(middle(point)), cy: y(point.clearance_m), r: 3.5, fill: `var(--${point.error})`});
  }
}

function drawChart() {
  width = svg.parentElement.clientWidth;
  const bottom = panels.length * (TITLE + HEIGHT);
  svg.replaceChildren();
  svg.setAttribute("height", bottom + AXIS);
  panels.forEach((panel, index) => drawPanel(panel, TITLE + index * (TITLE + HEIGHT)));
  for (const place of ticks(start, start + length - !timed, Math.floor(width / 55), timed ? 0.01 : 1)) {
    const at = x(middle({start: place})), anchor = at > width - 25 ? "end" : "middle";
    draw("line", {x1: at, x2: at, y1: bottom, y2: bottom + 5, stroke: "#111"});
    draw("text", {x: at, y: bottom + 19, "text-anchor": anchor, class: "tick"}, place);
  }
  const unit = timed ? "seconds from the start of the recording" : "the picture's number";
  draw("text", {x: width / 2, y: bottom + 36, "text-anchor": "middle", fill: "#555"}, unit);
  cursor = draw("line", {id: "cursor", y1: TITLE, y2: bottom, stroke: "#111", visibility: "hidden"});
}

function pointAt(event) {
  const pixel = event.clientX - svg.getBoundingClientRect().left;
  const away = point => Math.max(x(point.start) - pixel, pixel - x(point.end) + 0.01, 0);
  return points.reduce((best, each) => away(each) < away(best) ? each : best);
}

function show(seconds) {
  clearTimeout(resume);
  video.pause();
  video.currentTime = seconds;
}

svg.onpointermove = svg.onpointerdown = event => {
  const point = pointAt(event), pixel = event.clientX - svg.getBoundingClientRect().left;
  tooltip.textContent = [...timed ? [`${point.start.toFixed(2)} s`] : [], ...point.text].join("\n");
  tooltip.hidden = false;
  const left = pixel > width / 2 ? pixel - tooltip.offsetWidth - 12 : pixel + 12;
  tooltip.style.left = `${Math.max(0, Math.min(left, width - tooltip.offsetWidth))}px`;
};
svg.onpointerleave = event => tooltip.hidden = event.pointerType === "mouse";
new ResizeObserver(drawChart).observe(document.body);
drawChart();

if (video) {
  svg.onclick = event => show(pointAt(event).video_s);
  video.ontimeupdate = () => {
    const seen = points.findLast(each => each.video_s <= video.currentTime + 0.1) ?? points[0];
    const at = x(middle(points.find(each => each.video_s === seen.video_s)));
    for (const [name, value] of Object.entries({x1: at, x2: at, visibility: "visible"})) {
      cursor.setAttribute(name, value);
    }
  };
  for (const button of document.querySelectorAll("button[data-video-s]")) {
    button.onclick = () => {
      show(+button.dataset.videoS);
      document.querySelector("#timeline").scrollIntoView();
      resume = setTimeout(() => video.play(), PAUSE_MS);  // so that the frame itself is seen first
    };
  }
}
