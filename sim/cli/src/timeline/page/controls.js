// The header, and what the keyboard and the mouse do.

let drawIsDue = false;

function redraw() {
  if (drawIsDue) return;
  drawIsDue = true;
  requestAnimationFrame(() => {
    drawIsDue = false;
    draw();
  });
}

const selectedPixel = () => placeOf(runs[view.selected.side], view.selected.event) * view.rowHeight;

function rearrange() {
  arrange();
  surveyRun();
  for (const name of ["passing", "turns", "logs", "folds"]) byId(`show-${name}`).setAttribute("aria-pressed", view[name]);
  redraw();
}

function select(side, event, share) {
  const needsRow = !isShown(runs[side], event);
  const left = view.selected;
  view.selected = { side, event };
  if (needsRow || !isShown(runs[left.side], left.event)) rearrange();
  const [pixel, height, margin] = [selectedPixel(), scroller.clientHeight, view.rowHeight];
  const nearest = Math.min(pixel - margin, Math.max(pixel + margin - height, scrolled()));
  scrollToPixel(share === undefined || nearest === scrolled() ? nearest : pixel - height * share);
  drawDetails();
  redraw();
}

// Makes a change while the selected event, or else the middle of the view, stays where it is.
function holdingStill(change, at) {
  const height = scroller.clientHeight;
  const onScreen = selectedPixel() - scrolled();
  const y = at ?? (onScreen >= 0 && onScreen <= height ? onScreen : height / 2);
  const place = (scrolled() + y) / view.rowHeight;
  const row = Math.max(0, firstWhere(rowCount, (row) => layout.top[row] > place) - 1);
  const within = Math.min(1, place - layout.top[row]);
  change();
  scrollToPixel((layout.top[row] + within) * view.rowHeight - y);
  redraw();
}

function toggle(name) {
  if (name === "passing" && runs.length < 2) return;
  if (name === "passing" && view.selected.side) changeSide(0);
  holdingStill(() => {
    view[name] = !view[name];
    rearrange();
  });
}

function zoom(factor, at) {
  const wholeRun = Math.min(ROW, (scroller.clientHeight - 8) / (layout.top[rowCount] + 0.5));
  holdingStill(() => (view.rowHeight = Math.max(wholeRun, Math.min(40, view.rowHeight * factor))), at);
}

// Selects the next event of the selected run, in `direction`, that passes `test`.
function seek(direction, test, share) {
  const { side, event: start } = view.selected;
  for (let event = start + direction; event >= 0 && event < runs[side].kind.length; event += direction) {
    if (test(runs[side], event)) return select(side, event, share);
  }
}

function turnPage(direction) {
  const goal = selectedPixel() + direction * scroller.clientHeight * 0.9;
  const isLast = (run, event) => event === (direction > 0 ? run.kind.length - 1 : 0);
  seek(direction, (run, event) => isLast(run, event) || (isShown(run, event) && (placeOf(run, event) * view.rowHeight - goal) * direction >= 0));
}

function changeSide(side) {
  if (side >= shownRuns().length) return;
  const run = runs[side];
  const row = runs[view.selected.side].rowOf[view.selected.event];
  const event = firstWhere(run.kind.length - 1, (event) => run.rowOf[event] >= row);
  select(side, event);
}

// Selects the next of `places`, which are in the order of their rows, going round at the end.
function cycle(places, direction) {
  const order = ({ side, event }) => runs[side].rowOf[event] * 2 + side;
  const here = order(view.selected);
  const after = firstWhere(places.length, (index) => order(places[index]) >= here + (direction > 0));
  const index = (after - (direction < 0) + places.length) % places.length;
  if (places.length) select(places[index].side, places[index].event, 0.5);
  return index;
}

// For each shown row that passes `test`, its leftmost event that does.
function placesWhere(test) {
  const places = [];
  for (const row of layout.rows) {
    const run = shownRuns().find((run) => isShown(run, run.rows[row]) && test(run, run.rows[row], row));
    if (run) places.push({ side: run.side, event: run.rows[row] });
  }
  return places;
}

function nextMatch(direction) {
  const places = view.matches ? placesWhere((run, event) => view.matches[run.side][event]) : [];
  const index = cycle(places, direction);
  byId("hits").textContent = !view.matches ? "" : places.length ? `${index + 1} of ${places.length}` : "no match";
}

function nextDifference() {
  const rows = placesWhere((run, event, row) => differs(row));
  const position = ({ side, event }) => firstWhere(layout.rows.length, (index) => layout.rows[index] >= runs[side].rowOf[event]);
  cycle(rows.filter((place, index) => !index || position(place) > position(rows[index - 1]) + 1), 1);
}

function switchTheme() {
  const root = document.documentElement.dataset;
  const isDark = root.theme ? root.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  root.theme = isDark ? "light" : "dark";
  recolour();
}

function recolour() {
  readColours();
  redraw();
}

const ofThisTask = (run, event) => run.task[event] === run.task[view.selected.event] && isShown(run, event);
const KEYS = {
  ArrowDown: () => seek(1, isShown),
  ArrowUp: () => seek(-1, isShown),
  j: () => seek(1, isShown),
  k: () => seek(-1, isShown),
  PageDown: () => turnPage(1),
  PageUp: () => turnPage(-1),
  Home: () => select(view.selected.side, 0),
  End: () => select(view.selected.side, runs[view.selected.side].kind.length - 1),
  ArrowLeft: () => changeSide(0),
  ArrowRight: () => changeSide(1),
  "]": () => seek(1, ofThisTask, 0.5),
  "[": () => seek(-1, ofThisTask, 0.5),
  Enter: () => {
    const { side, event } = view.selected;
    select(side, otherEnd(runs[side], event), 0.5);
  },
  f: () => select(0, runs[0].ending, 0.88),
  c: () => cycle(placesWhere((run, event) => run.badges.has(event)), 1),
  d: nextDifference,
  "/": () => byId("search").select(),
  n: () => nextMatch(1),
  N: () => nextMatch(-1),
  "+": () => zoom(1.5),
  "=": () => zoom(1.5),
  "-": () => zoom(1 / 1.5),
  0: () => zoom(view.rowHeight === ROW ? 0 : ROW / view.rowHeight),
  p: () => toggle("passing"),
  s: () => toggle("turns"),
  l: () => toggle("logs"),
  i: () => toggle("folds"),
  t: switchTheme,
  "?": () => byId("keys").showModal(),
};
const BUTTONS = {
  failure: "f", "show-passing": "p", "show-turns": "s", "show-logs": "l", "show-folds": "i",
  "zoom-in": "+", "zoom-out": "-", theme: "t", help: "?",
};

function listen() {
  for (const [id, key] of Object.entries(BUTTONS)) byId(id).onclick = KEYS[key];
  addEventListener("keydown", (press) => {
    if (press.ctrlKey || press.metaKey || press.altKey || byId("keys").open) return;
    if (press.target === byId("search")) {
      if (press.key === "Enter") nextMatch(press.shiftKey ? -1 : 1);
      if (press.key === "Escape") scroller.focus();
    } else if (Object.hasOwn(KEYS, press.key) && !(press.key === "Enter" && press.target.tagName === "BUTTON")) {
      press.preventDefault();
      KEYS[press.key]();
    }
  });
  byId("search").oninput = () => {
    holdingStill(() => {
      view.matches = findMatches(byId("search").value);
      rearrange();
    });
    nextMatch(1);
  };
  // Rows are made anew as they are drawn, so one may not last from the press to the release.
  addEventListener("pointerdown", (press) => {
    const place = press.target.closest?.("[data-event]")?.dataset;
    if (place) select(+place.side, +place.event, 0.5);
  });
  byId("overview").onpointerdown = byId("overview").onpointermove = (move) => {
    if (move.buttons !== 1) return;
    move.target.setPointerCapture(move.pointerId);
    scrollToPixel((move.offsetY / move.target.clientHeight) * fullHeight() - scroller.clientHeight / 2);
  };
  scroller.addEventListener("wheel", (turn) => {
    if (!turn.ctrlKey) return;
    turn.preventDefault();
    zoom(Math.exp(-Math.max(-50, Math.min(50, turn.deltaY)) / 150), turn.clientY - scroller.getBoundingClientRect().top);
  }, { passive: false });
  scroller.onscroll = redraw;
  new ResizeObserver(() => holdingStill(() => {})).observe(scroller);
  matchMedia("(prefers-color-scheme: dark)").onchange = recolour;
}

function fillHeader() {
  const MAX_LISTED = 50;
  document.title = `${data.test} \u00b7 dejasim`;
  for (const id of ["outcome", "test", "facts", "failure", "remark"]) byId(id).textContent = data[id];
  byId("outcome").className = data.outcome;
  byId("failure").hidden = !data.failure;
  byId("show-passing").hidden = runs.length < 2;
  data.choices.slice(0, MAX_LISTED).forEach(({ text, event }, index) => {
    const button = element("button", "", text);
    button.prepend(element("span", "badge", index + 1));
    if (event !== NONE) button.onclick = () => select(0, event, 0.3);
    byId("choices").appendChild(element("li", "", "")).append(button);
  });
}

fillHeader();
readColours();
rearrange();
listen();
scrollToPixel(0);
KEYS.f();
scroller.setAttribute("aria-activedescendant", "selected");
scroller.focus();
draw();
