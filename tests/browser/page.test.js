// Opens real pages in headless Chromium. `CHROMIUM` names the browser, if `chromium` is not on the path.

import assert from "node:assert/strict";
import { execFileSync, spawnSync } from "node:child_process";
import { join } from "node:path";
import { after, test } from "node:test";
import { fileURLToPath, pathToFileURL } from "node:url";

import { chromium } from "playwright-core";

const here = fileURLToPath(new URL(".", import.meta.url));
const target = process.env.CARGO_TARGET_DIR ?? join(here, "../../target");
const MARKUP = '</script><img src=x onerror="window.ran=1"><!--<script>/*DATA*/';

execFileSync("cargo", ["build", "-p", "cargo-dejasim"], { cwd: join(here, "../.."), stdio: "inherit" });

function dejasim(status, ...words) {
  // The end-to-end tests build tokio and the simulator in this folder too.
  const env = { ...process.env, CARGO_TARGET_DIR: join(target, "e2e/target") };
  const run = spawnSync(join(target, "debug/cargo-dejasim"), words, { cwd: join(here, "project"), env, encoding: "utf8" });
  assert.equal(run.status, status, run.stderr);
  return run.stdout;
}

function pageOf(name, ...options) {
  const line = JSON.parse(dejasim(1, "test", "--format=json", ...options, "--", "--exact", name));
  const out = join(target, "browser", `${name}.html`);
  dejasim(0, "view", line.replay_file, "--out", out);
  return pathToFileURL(out).href;
}

const pages = { markup: pageOf("markup"), late: pageOf("late_answer", "--load=50ms"), long: pageOf("long") };
const browser = await chromium.launch({
  executablePath: process.env.CHROMIUM ?? execFileSync("which", ["chromium"], { encoding: "utf8" }).trim(),
  args: ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update", "--disable-sync"],
});
after(() => browser.close());

// Opens a page, and fails the test if it throws or asks for anything but itself.
async function open(context, address, options = {}) {
  const page = await browser.newPage({ viewport: { width: 1280, height: 800 }, ...options });
  const problems = [];
  page.on("pageerror", (error) => problems.push(error.message));
  page.on("request", (request) => request.url() !== address && problems.push(request.url()));
  context.after(async () => {
    await page.close();
    assert.deepEqual(problems, []);
  });
  // Seconds of CPU time in the page's process, which a busy machine changes little.
  const tools = await page.context().newCDPSession(page);
  await tools.send("Performance.enable");
  page.cpuTime = async () => (await tools.send("Performance.getMetrics")).metrics.find((it) => it.name === "ProcessTime").value;
  await page.goto(address);
  return page;
}

const drawn = (page) => page.evaluate(() => new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done))));
const selected = (page) => page.locator("#selected .what").textContent();

async function press(page, ...keys) {
  for (const key of keys) await page.keyboard.press(key);
  await drawn(page);
}

test("markup in logs, names, payloads and source stays text", async (context) => {
  const page = await open(context, pages.markup);
  for (const place of ["#failure", ".row.log", ".row.output", ".row.send", ".row.send .who", "#heads .node >> nth=1"]) {
    assert.ok((await page.locator(place).first().textContent()).includes(MARKUP), place);
  }
  assert.match(await page.locator("#source .here").textContent(), /<\/script><b>source<\/b>/);
  assert.equal(await page.locator("img, b").count(), 0);
  assert.equal(await page.locator("script").count(), 2);
  assert.equal(await page.evaluate(() => window.ran), undefined);
});

test("it opens on the failure, with its source line and the passing run", async (context) => {
  const page = await open(context, pages.late);
  assert.match(await selected(page), /^fails: call \d timed out/);
  assert.match(await page.locator("#source .here").textContent(), /assert!\(answered\.is_ok\(\)/);
  assert.deepEqual(await page.locator("#heads .title").allTextContents(), ["Failing run", "Nearest passing run"]);
  assert.equal(await page.locator(".row.timeout_fired.differs").count(), 1);
  await press(page, "p");
  assert.equal(await page.locator(".row.passing").count(), 0);
});

test("keys and clicks lead from a choice to messages and their lines", async (context) => {
  const page = await open(context, pages.late);
  await press(page, "c");
  assert.equal(await page.locator("#selected .badge").textContent(), "1");
  await press(page, "/");
  await page.keyboard.type("SENDS tools/list #0");
  await press(page, "Escape");
  assert.equal(await page.locator("#hits").textContent(), "1 of 1");
  await press(page, "Enter");
  assert.equal(await selected(page), "receives tools/list #0");
  await page.locator(".row.timeout_set").first().click();
  assert.match(await page.locator("#source .here").textContent(), /timeout\(Duration::from_millis\(100\)/);
  await press(page, "ArrowRight", "End");
  assert.equal(await selected(page), "passes");
  await press(page, "ArrowUp", "f");
  assert.match(await selected(page), /^fails/);
});

test("zoom, folding, layers and the theme each change the view", async (context) => {
  const page = await open(context, pages.late, { colorScheme: "dark" });
  const height = (selector) => page.locator(selector).first().evaluate((row) => row.offsetHeight);
  await press(page, "Home");
  const length = () => page.locator("#scroller").evaluate((it) => it.scrollHeight);
  const [row, folded] = [await height(".row"), await length()];
  assert.match(await page.locator(".fold").first().textContent(), /ms later$/);
  await press(page, "i");
  assert.ok((await length()) > folded * 1.5);
  await press(page, "i", "+", "Home");
  assert.ok((await height(".row")) > row);
  assert.ok(await page.locator(".row.log").count());
  await press(page, "l");
  assert.equal(await page.locator(".row.log").count(), 0);
  const paper = () => page.evaluate(() => getComputedStyle(document.body).backgroundColor);
  assert.notEqual(await paper(), "rgb(255, 255, 255)");
  await press(page, "t");
  assert.equal(await paper(), "rgb(255, 255, 255)");
});

test("a trace of 200,000 events draws only what is in view", async (context) => {
  const page = await open(context, pages.long);
  await drawn(page);
  const opened = `${(await page.evaluate(() => performance.now())).toFixed(0)} ms (${((await page.cpuTime()) * 1e3).toFixed(0)} of CPU)`;
  const events = await page.evaluate(() => runs.map((run) => run.kind.length));
  assert.ok(events.length === 2 && events.every((count) => count >= 200_000), `${events}`);
  assert.equal(await selected(page), "fails: the second task ended first");

  // The mean cost of a frame, while the view moves by `pixels` in each.
  async function scroll(pixels) {
    const FRAMES = 120;
    const before = await page.cpuTime();
    const elapsed = await page.evaluate(async ([pixels, frames]) => {
      const start = performance.now();
      for (let frame = 0; frame < frames; frame++) {
        scroller.scrollTop -= pixels;
        await new Promise(requestAnimationFrame);
      }
      return performance.now() - start;
    }, [pixels, FRAMES]);
    const used = ((await page.cpuTime()) - before) * 1e3;
    return `${(elapsed / FRAMES).toFixed(1)} ms a frame (${(used / FRAMES).toFixed(1)} of CPU)`;
  }
  context.diagnostic(`${events.join(" + ")} events: open in ${opened}; scrolling ${await scroll(997)}`);
  assert.ok((await page.locator(".row").count()) < 100);
  await press(page, "f", "0", "+");
  context.diagnostic(`zoomed far out: ${await scroll(2)}`);
  assert.ok((await page.locator(".row").count()) < 100);
});
