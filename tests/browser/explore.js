// Uses reports as a reader would, and prints what it saw as JSON for test_report.py to check.
//
//     node explore.js '[["REPORT.html", "SCENE", ...], ...]'
"use strict";

const { withBrowser, withReport } = require("./browser.js");
const scenes = require("./scenes.js");

async function explore(page, names) {
  page.setDefaultTimeout(20000);
  const seen = await page.evaluate(() => ({
    header: document.querySelector("header").innerText,
    cards: Object.fromEntries(
      [...document.querySelectorAll("section.card")].map((card) => [card.id, card.innerText]),
    ),
    foreignElements: document.querySelectorAll("main img, main script").length,
  }));
  for (const name of names) {
    seen[name] = await scenes[name](page).catch((error) => error.stack); // fails its own tests
    await scenes.reset(page);
  }
  return seen;
}

withBrowser(async (browser) => {
  const seen = [];
  for (const [file, ...names] of JSON.parse(process.argv[2]))
    seen.push(await withReport(browser, file, (page) => explore(page, names)));
  console.log(JSON.stringify(seen));
});
