// The runs, and where their rows and lanes lie. `timeline/data.rs` describes the data.

const data = JSON.parse(document.getElementById("data").textContent);
const runs = data.runs;
const NONE = -1;
const SCHEDULING = new Set(["run", "wait", "wake", "finish"]);
const LOGS = new Set(["log", "output"]);
const ROW = 22;

const kindOf = (run, event) => data.kinds[run.kind[event]];
const textOf = (run, event) => data.strings[run.text[event]];
const detailOf = (run, event) => data.strings[run.detail[event]];
const siteOf = (run, event) => data.strings[run.site[event]];
const taskOf = (run, event) => run.tasks[run.task[event]];
const taskTitle = (task) => (task.number ? `${task.number} ${data.strings[task.label]}` : "world");

// A row is a pair of events, one from each run, of which either may be missing.
const rowCount = runs[0].rows.length;
runs.forEach((run, side) => {
  run.side = side;
  run.rowOf = new Int32Array(run.kind.length);
  run.rows.forEach((event, row) => event !== NONE && (run.rowOf[event] = row));
  run.lanes = assignLanes(run);
  run.badges = new Map();
});
data.choices.forEach(({ event }, index) => {
  if (event !== NONE) runs[0].badges.set(event, [...(runs[0].badges.get(event) ?? []), index + 1]);
});

// Gives each task a lane among its node's. In a crowd, a task takes over the lane of one that ended.
function assignLanes(run) {
  const crowded = run.tasks.length > 8;
  const nodes = run.nodes.map((name) => ({ name, width: 0, first: 0, free: [] }));
  let ended = 0;
  // In most runs the world itself does nothing.
  run.shownTasks = run.tasks.filter((task, index) => task.number || run.task.includes(index));
  const byEnd = run.shownTasks.toSorted((a, b) => a.last - b.last);
  for (const task of run.shownTasks.toSorted((a, b) => a.first - b.first)) {
    for (; crowded && byEnd[ended].last < task.first; ended++) {
      nodes[byEnd[ended].node].free.push(byEnd[ended].lane);
    }
    task.lane = nodes[task.node].free.pop() ?? nodes[task.node].width++;
  }
  let count = 0;
  for (const node of nodes) [node.first, count] = [count, count + node.width];
  for (const task of run.shownTasks) task.lane += nodes[task.node].first;
  return { count, nodes: nodes.filter((node) => node.width) };
}

const view = {
  passing: runs.length > 1,
  // Without messages, wake-ups are all that shows how tasks affect each other.
  turns: !runs[0].arrows.some((arrow) => arrow.kind === "message"),
  logs: true,
  folds: true,
  rowHeight: ROW,
  selected: { side: 0, event: runs[0].ending },
  matches: null,
};
const shownRuns = () => (view.passing ? runs : runs.slice(0, 1));

// Places are counted in rows, so that zooming changes none. A hidden row lies where the next begins.
const layout = { top: new Float64Array(rowCount + 1), shown: new Uint8Array(rowCount), idle: new Float64Array(rowCount) };

function isShown(run, event) {
  if (event === NONE) return false;
  const kind = kindOf(run, event);
  if (run.badges.has(event) || view.matches?.[run.side][event]) return true;
  if (view.selected.side === run.side && view.selected.event === event) return true;
  return SCHEDULING.has(kind) ? view.turns : LOGS.has(kind) ? view.logs : true;
}

function arrange() {
  const FOLD = 0.8;
  const shown = shownRuns();
  const clocks = shown.map((run) => run.time[0]);
  // Unfolded, the whole of the run's time takes this many rows.
  const perNanosecond = Math.max(60, rowCount) / Math.max(1, ...shown.map((run) => run.time.at(-1) - run.time[0]));
  for (const run of shown) run.idle = new Float64Array(rowCount);
  const isAtTheClock = (row) => shown.every((run) => run.rows[row] === NONE || run.time[run.rows[row]] >= clocks[run.side]);
  let place = 0;
  layout.rows = [];
  for (let row = 0; row < rowCount; row++) {
    let idle = 0;
    let any = false;
    for (const run of shown) {
      const event = run.rows[row];
      if (!isShown(run, event)) continue;
      any = true;
      run.idle[row] = run.time[event] - clocks[run.side];
      clocks[run.side] = run.time[event];
      idle = Math.max(idle, run.idle[row]);
    }
    layout.idle[row] = !idle ? 0 : view.folds ? FOLD : idle * perNanosecond;
    layout.shown[row] = any;
    layout.top[row] = place += layout.idle[row];
    // Hidden events that come after the idle time lie below it.
    for (let back = row - 1; idle && !layout.shown[back] && isAtTheClock(back); back--) layout.top[back] = place;
    place += any;
    if (any) layout.rows.push(row);
  }
  layout.top[rowCount] = place;
}

// The middle of an event's row, or the line between rows if it is hidden.
function placeOf(run, event) {
  const row = run.rowOf[event];
  return layout.top[row] + layout.shown[row] / 2;
}

// The first index below `length` for which `test` holds, given that it holds from there on.
function firstWhere(length, test) {
  let [low, high] = [0, length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (test(middle)) high = middle;
    else low = middle + 1;
  }
  return low;
}

const differences = new Set(data.differences);
const differs = (row) => view.passing && differences.has(row);

// The event at the far end of a message, wake-up or bar, or else the event itself.
function otherEnd(run, event) {
  const joins = ({ from, to }) => to !== NONE && (from === event || to === event);
  const { from, to } = run.arrows.find(joins) ?? run.bars.find(joins) ?? { from: event, to: event };
  return from === event ? to : from;
}

function duration(nanoseconds) {
  const seconds = Math.floor(nanoseconds / 1e9);
  const twoDigits = (number) => String(Math.floor(number) % 60).padStart(2, "0");
  if (seconds >= 3600) return `${Math.floor(seconds / 3600)}:${twoDigits(seconds / 60)}:${twoDigits(seconds)}`;
  const [size, unit] = [[1e9, "s"], [1e6, "ms"], [1e3, "\u00b5s"]].find(([size]) => nanoseconds >= size) ?? [1, "ns"];
  return nanoseconds ? `${+(nanoseconds / size).toFixed(3)} ${unit}` : "0";
}

// For each run, which events contain `query`. `null` for no query.
function findMatches(query) {
  const wanted = query.trim().toLowerCase();
  if (!wanted) return null;
  const has = (text) => text.toLowerCase().includes(wanted);
  const inString = data.strings.map(has);
  return runs.map((run) => {
    const inTask = run.tasks.map((task) => has(`task ${taskTitle(task)}`) || has(run.nodes[task.node]));
    return Uint8Array.from(run.kind, (_, event) =>
      inString[run.text[event]] || inString[run.detail[event]] || inString[run.site[event]] || inTask[run.task[event]]);
  });
}
