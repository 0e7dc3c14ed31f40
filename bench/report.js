// How long a report takes to open, and to draw its timeline at each zoom.
//
//     node bench/report.js REPORT.html        (after scripts/setup-browser)
"use strict";

const { withBrowser, withReport } = require("../tests/browser/browser.js");

// Runs in the page. Reading a pixel back makes the time include the rasterising.
async function timeFrames() {
  const openMs = performance.now();
  const data = JSON.parse(document.getElementById("data").textContent);
  const timeline = new Timeline(await Events.unpack(data.timeline), data);
  document.querySelector("main").prepend(timeline.element);
  const frames = [];
  for (let span = timeline.end; span > 1000; span /= 1.1) {
    const start = performance.now();
    timeline.painter.setView((timeline.end - span) / 2, (timeline.end + span) / 2);
    timeline.painter.paint([]);
    timeline.painter.context.getImageData(0, 0, 1, 1);
    frames.push(performance.now() - start);
  }
  const start = performance.now();
  timeline.select(selectionOf("all", "", () => true));
  const selectMs = performance.now() - start;
  frames.sort((a, b) => a - b);
  const [medianFrameMs, worstFrameMs] = [frames[frames.length >> 1], frames.at(-1)];
  return { events: data.timeline.count, openMs, medianFrameMs, worstFrameMs, selectMs };
}

const measure = (page) => {
  page.removeAllListeners("console"); // Chromium remarks on the reading back
  return page.evaluate(timeFrames);
};
withBrowser((browser) => withReport(browser, process.argv[2], measure)).then(console.table);
