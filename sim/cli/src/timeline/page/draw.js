// Draws what is in view: text as elements, lanes on a canvas. A user's text only ever goes to `textContent`.

const byId = (id) => document.getElementById(id);
const scroller = byId("scroller");
// Browsers cap an element's height, so a longer trace scrolls faster than its scroll bar.
const MAX_SCROLL = 8e6;
const SMALLEST_TEXT_ROW = 12;
// Past this many marks of one kind in view, only every so many is drawn.
const MAX_MARKS = 300;
const TASK_COLOURS = 6;
let colours = {};

function element(tag, className, text, style = {}) {
  const made = document.createElement(tag);
  made.className = className;
  made.textContent = text;
  for (const [name, value] of Object.entries(style)) made.style[name] = typeof value === "number" ? `${value}px` : value;
  return made;
}

function readColours() {
  const probe = document.body.appendChild(element("span", "", ""));
  const names = ["paper", "rule", "faint", "bad", "good", "choice", "timeout", "focus"];
  for (let index = 0; index < TASK_COLOURS; index++) names.push(`task-${index}`);
  colours = Object.fromEntries(names.map((name) => {
    probe.style.color = `var(--${name})`;
    return [name, getComputedStyle(probe).color];
  }));
  probe.remove();
}

const colourOf = (task) => (task.number ? colours[`task-${(task.number - 1) % TASK_COLOURS}`] : colours.faint);
const fullHeight = () => (layout.top[rowCount] + 0.5) * view.rowHeight;
const overflow = () => Math.max(0, fullHeight() - scroller.clientHeight);
const scrollScale = () => Math.max(1, overflow() / MAX_SCROLL);
const scrolled = () => scroller.scrollTop * scrollScale();

function scrollToPixel(pixel) {
  byId("spacer").style.height = `${overflow() / scrollScale()}px`;
  scroller.scrollTop = pixel / scrollScale();
}

// Where a run's columns lie: time, then lanes, then text.
function paneOf(run) {
  const width = scroller.clientWidth / shownRuns().length;
  const left = run.side * width;
  const time = runs.some((run) => run.time.at(-1) > 0) ? 68 : 22;
  const count = Math.max(...shownRuns().map((run) => run.lanes.count));
  const lane = Math.min(44, Math.max(24, (width * 0.18) / count), (width * 0.4) / count);
  return { left, width, time, lane, lanes: lane * count + 10, x: (task) => left + time + (task.lane + 0.5) * lane };
}

function draw() {
  const offset = scrolled();
  const [from, to] = [offset / view.rowHeight, (offset + scroller.clientHeight) / view.rowHeight];
  const frame = { from, to, y: (place) => place * view.rowHeight - offset };
  const pen = penFor(byId("lanes"));
  const [rows, heads] = [[], []];
  for (const run of shownRuns()) {
    const pane = paneOf(run);
    const living = drawLanes(pen, run, pane, frame);
    heads.push(...headsOf(run, pane, living));
    if (view.rowHeight >= SMALLEST_TEXT_ROW) rows.push(...rowsOf(run, pane, frame));
    else rows.push(...landmarksOf(run, pane, frame));
  }
  byId("rows").style.fontSize = `${Math.max(10, Math.min(16, view.rowHeight * 0.57))}px`;
  byId("rows").replaceChildren(...rows);
  byId("heads").replaceChildren(...heads);
  drawOverview(frame);
}

function penFor(canvas) {
  const scale = devicePixelRatio;
  const [width, height] = [canvas.clientWidth, canvas.clientHeight].map((size) => Math.round(size * scale));
  if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });
  const pen = canvas.getContext("2d");
  pen.reset();
  pen.scale(scale, scale);
  return pen;
}

function rowOf(run, event, pane, top, height, showTime) {
  const [row, task, kind] = [run.rowOf[event], taskOf(run, event), kindOf(run, event)];
  const made = element("div", `row ${kind}`, "", { top, height, left: pane.left, width: pane.width });
  const isSelected = view.selected.side === run.side && view.selected.event === event;
  made.classList.toggle("passing", run.side === 1);
  made.classList.toggle("differs", differs(row));
  made.classList.toggle("hit", Boolean(view.matches?.[run.side][event]));
  made.setAttribute("role", "option");
  made.setAttribute("aria-selected", isSelected);
  if (isSelected) made.id = "selected";
  Object.assign(made.dataset, { side: run.side, event });
  made.append(
    element("span", "time", showTime ? duration(run.time[event]) : "", { width: pane.time, marginRight: pane.lanes }),
    ...(run.badges.get(event) ?? []).slice(0, 4).map((number) => element("span", "badge", number)),
    element("span", "who", taskTitle(task), { color: colourOf(task) }),
    element("span", "what", textOf(run, event)),
    element("span", "where", view.passing ? "" : siteOf(run, event).replace(/^.*[/\\]/, "").replace(/(:\d+):\d+$/, "$1")),
  );
  return made;
}

function rowsOf(run, pane, frame) {
  const made = [];
  let lastTime = NONE;
  let index = firstWhere(layout.rows.length, (index) => layout.top[layout.rows[index]] + 1 > frame.from);
  for (; index < layout.rows.length; index++) {
    const row = layout.rows[index];
    const [place, event] = [layout.top[row], run.rows[row]];
    if (place - layout.idle[row] > frame.to) break;
    if (!isShown(run, event)) continue;
    const top = Math.max(0, frame.y(place - layout.idle[row]));
    const height = frame.y(Math.min(place, frame.to)) - top;
    if (run.idle[row] > 0 && height > 1) {
      const words = height >= 9 ? `${duration(run.idle[row])} later` : "";
      made.push(element("div", "fold", words, { top, height, left: pane.left, width: pane.width }));
    }
    made.push(rowOf(run, event, pane, frame.y(place), view.rowHeight, run.time[event] !== lastTime));
    lastTime = run.time[event];
  }
  return made;
}

// From afar there is room for a row's text only now and then. The rows that matter come first.
function landmarksOf(run, pane, frame) {
  const HEIGHT = 15;
  const wanted = [run.ending, ...[...run.badges.keys()].slice(0, 50)];
  if (view.selected.side === run.side) wanted.unshift(view.selected.event);
  for (let y = HEIGHT; y < scroller.clientHeight; y += HEIGHT * 3) {
    const row = layout.rows[firstWhere(layout.rows.length, (index) => frame.y(layout.top[layout.rows[index]]) >= y)];
    if (row !== undefined && isShown(run, run.rows[row])) wanted.push(run.rows[row]);
  }
  const tops = [];
  return wanted.flatMap((event) => {
    const top = Math.min(frame.y(placeOf(run, event)) - HEIGHT / 2, frame.y(layout.top[rowCount] + 0.5) - HEIGHT);
    if (tops.some((other) => Math.abs(other - top) < HEIGHT)) return [];
    tops.push(top);
    return [rowOf(run, event, pane, top, HEIGHT, true)];
  });
}

function headsOf(run, pane, living) {
  const left = pane.left + pane.time + pane.lanes;
  const made = [element("div", `title ${run.has_failed ? "failing" : "passing"}`, run.title, { left })];
  for (const node of run.lanes.nodes.length > 1 ? run.lanes.nodes : []) {
    const place = { left: pane.left + pane.time + node.first * pane.lane, width: node.width * pane.lane };
    if (place.width >= 16) made.push(Object.assign(element("div", "node", node.name, place), { title: node.name }));
  }
  const taken = new Set();
  for (const task of pane.lane >= 12 ? living : []) {
    if (taken.has(task.lane)) continue;
    taken.add(task.lane);
    const head = element("button", "lane", task.number || "w", { left: pane.x(task), background: colourOf(task) });
    Object.assign(head, { title: `task ${taskTitle(task)}, on ${run.nodes[task.node]}`, tabIndex: -1 });
    Object.assign(head.dataset, { side: run.side, event: task.first });
    made.push(head);
  }
  return made;
}

const thinned = (marks) => (marks.length <= MAX_MARKS ? marks : marks.filter((_, index) => index % Math.ceil(marks.length / MAX_MARKS) === 0));

// Returns the tasks in view.
function drawLanes(pen, run, pane, frame) {
  const events = run.kind.length;
  const first = firstWhere(events, (event) => placeOf(run, event) >= frame.from - 1);
  const end = firstWhere(events, (event) => placeOf(run, event) > frame.to + 1);
  const height = scroller.clientHeight;
  const y = (event) => Math.max(-40, Math.min(height + 40, frame.y(placeOf(run, event))));
  const x = (event) => pane.x(taskOf(run, event));
  const inView = (from, to) => from < end && to >= first;
  const size = Math.max(1, Math.min(3.5, view.rowHeight / 5, pane.lane / 3));
  const line = (colour, width, alpha, points, dashes = []) => {
    Object.assign(pen, { strokeStyle: colour, lineWidth: width, globalAlpha: alpha });
    pen.setLineDash(dashes);
    pen.beginPath();
    for (const point of points) pen.lineTo(...point);
    pen.stroke();
    pen.globalAlpha = 1;
  };
  const upright = (colour, width, alpha, at, top, bottom, dashes) => line(colour, width, alpha, [[at, top], [at, bottom]], dashes);

  if (run.side) upright(colours.rule, 1, 1, pane.left, 0, height);
  for (const node of thinned(run.lanes.nodes.filter((_, index) => index % 2))) {
    upright(colours.faint, node.width * pane.lane, 0.09, pane.left + pane.time + (node.first + node.width / 2) * pane.lane, 0, height);
  }
  const living = thinned(run.shownTasks.filter((task) => inView(task.first, task.last)));
  for (const task of living) upright(colourOf(task), 1, 0.45, pane.x(task), y(task.first), y(task.last));

  for (const bar of thinned(run.bars.filter((bar) => inView(bar.from, bar.to === NONE ? events : bar.to)))) {
    const [top, bottom] = [y(bar.from), y(bar.to === NONE ? events - 1 : bar.to)];
    const at = pane.x(run.tasks[bar.task]);
    if (bar.kind === "held") {
      upright(colours.choice, size * 3, 0.55, at, top, bottom);
      continue;
    }
    const [colour, beside] = [bar.kind === "fired" ? colours.bad : colours.timeout, at + size * 2];
    const due = firstWhere(events, (event) => run.time[event] >= bar.deadline);
    const deadline = due < events ? y(due) : height;
    upright(colour, size, 0.85, beside, top, bottom);
    if (deadline > bottom) upright(colour, 1, 0.4, beside, bottom, deadline, [2, 3]);
    if (due < events) line(colour, 1.5, 0.85, [[beside - size, deadline], [beside + size, deadline]]);
  }

  const stride = Math.ceil((end - first) / MAX_MARKS);
  for (let event = first; event < end - 1; event += stride) {
    const goesOn = run.task[event + 1] === run.task[event] && !["run", "choice"].includes(kindOf(run, event + 1));
    if (goesOn && run.time[event + 1] === run.time[event]) upright(colourOf(taskOf(run, event)), size, 0.8, x(event), y(event), y(event + 1));
  }

  for (const arrow of thinned(run.arrows.filter((arrow) => inView(arrow.from, arrow.to)))) {
    if (arrow.kind === "wake" && !view.turns) continue;
    const isMessage = arrow.kind === "message";
    const { side, event } = view.selected;
    const isSelected = side === run.side && (event === arrow.from || event === arrow.to);
    // A spawn or a wake-up reaches its task at once, however much later that runs.
    const [tail, head] = [[x(arrow.from), y(arrow.from)], [x(arrow.to), y(isMessage ? arrow.to : arrow.from)]];
    // A task's message to itself bows out of its lane.
    const bend = tail[0] === head[0] ? [tail[0] - size * 3, (tail[1] + head[1]) / 2] : tail;
    const angle = Math.atan2(head[1] - bend[1], head[0] - bend[0]);
    const back = (length, turn = 0) => [head[0] - length * Math.cos(angle + turn), head[1] - length * Math.sin(angle + turn)];
    const colour = colourOf(taskOf(run, arrow.from));
    line(colour, isSelected ? 2.5 : isMessage ? 1.4 : 1, 0.9, [tail, bend, back(size)], isMessage ? [] : [2, 2]);
    if (size > 2) line(colour, 1.4, 0.9, [back(size + 6, 0.36), back(isMessage ? size : 1), back(size + 6, -0.36)]);
  }

  for (let event = first; event < end; event += stride) {
    if (!isShown(run, event)) continue;
    const kind = kindOf(run, event);
    const alarm = { failure: "bad", panic: "bad", timeout_fired: "bad", fault: "choice", choice: "choice", success: "good" }[kind];
    pen.fillStyle = alarm ? colours[alarm] : colourOf(taskOf(run, event));
    pen.beginPath();
    pen.arc(x(event), y(event), alarm ? size + 1.5 : SCHEDULING.has(kind) ? size * 0.7 : size, 0, 2 * Math.PI);
    pen.fill();
  }
  return living;
}

// For each of the overview's slots, the colour of the most important thing in it.
let overview = [];

function surveyRun() {
  const SLOTS = 400;
  overview = new Array(SLOTS).fill(null);
  const mark = (row, colour) => (overview[Math.min(SLOTS - 1, Math.floor((layout.top[row] / layout.top[rowCount]) * SLOTS))] = colour);
  for (const row of layout.rows) if (differs(row)) mark(row, "rule");
  const run = runs[0];
  const kinds = data.kinds.map((kind) => ({ fault: "choice", timeout_fired: "timeout" })[kind]);
  run.kind.forEach((kind, event) => kinds[kind] && mark(run.rowOf[event], kinds[kind]));
  view.matches?.[0].forEach((isMatch, event) => isMatch && mark(run.rowOf[event], "focus"));
  for (const event of run.badges.keys()) mark(run.rowOf[event], "choice");
  mark(run.rowOf[run.ending], run.has_failed ? "bad" : "good");
}

function drawOverview(frame) {
  const canvas = byId("overview");
  const [pen, height, total] = [penFor(canvas), canvas.clientHeight, layout.top[rowCount]];
  overview.forEach((colour, slot) => {
    if (!colour) return;
    pen.fillStyle = colours[colour];
    pen.fillRect(2, (slot / overview.length) * (height - 3), 10, 3);
  });
  Object.assign(pen, { fillStyle: colours.faint, globalAlpha: 0.18 });
  pen.fillRect(0, (frame.from / total) * height, 14, Math.max(4, ((frame.to - frame.from) / total) * height));
}

function drawDetails() {
  const { side, event } = view.selected;
  const run = runs[side];
  const [task, site] = [taskOf(run, event), siteOf(run, event)];
  const node = run.lanes.nodes.length > 1 ? `, on ${run.nodes[task.node]}` : "";
  const when = `${run.time[event].toLocaleString("en")} ns, step ${run.step[event]}`;
  byId("event").firstChild.textContent = `${task.number ? `task ${task.number} (${data.strings[task.label]})` : "world"}${node} \u00b7 ${when}`;
  byId("event").lastChild.textContent = detailOf(run, event) || textOf(run, event);

  // An event with no line of its own shows where its task was spawned.
  const shown = site || data.strings[task.site];
  const [, file, line] = shown.match(/^(.*?):(\d+)(:\d+)?$/) ?? [];
  const known = (Object.hasOwn(data.sources, file) && data.sources[file]) || {};
  const lines = [];
  for (let number = line - data.context; number <= +line + data.context; number++) {
    if (!(number in known)) continue;
    const made = element("div", number === +line ? "here" : "", known[number]);
    made.prepend(element("span", "number", number));
    lines.push(made);
  }
  const [heading, code] = byId("source").children;
  heading.textContent = !shown ? "no source line" : site ? site : `spawned at ${shown}`;
  code.replaceChildren(...lines);
  const here = code.querySelector(".here");
  if (here) code.scrollTop = here.offsetTop - (code.clientHeight - here.offsetHeight) / 2;
}
