// Things that a reader does with a report. Each returns what it then sees.
"use strict";

const { nextFrame } = require("./browser.js");

const GUTTER = 112; // LAYOUT, in the page
const FIRST_LANE = 22;
const LANE = 32;
const LANE_HEIGHT = 24;

async function picture(page) {
  await nextFrame(page);
  return page.locator("canvas").evaluate((canvas) => canvas.toDataURL());
}

async function tooltip(page) {
  await nextFrame(page);
  return page.locator("#tooltip").evaluate((tip) => (tip.hidden ? "" : tip.innerText));
}

// The selection's words, and which of the lanes and the marked rows can be seen, top and bottom.
async function view(page) {
  await nextFrame(page);
  return page.evaluate(() => {
    const isInView = (element) => {
      const { left, top, bottom } = element.getBoundingClientRect();
      const ends = [top + 2, bottom - 2].map((y) => document.elementFromPoint(left + 30, y));
      return ends.every((found) => element.contains(found));
    };
    const marked = [...document.querySelectorAll('tr[aria-selected="true"]')];
    return {
      selection: document.querySelector("#selection > span").innerText,
      picked: document.getElementById("picked").innerText,
      lanesInView: isInView(document.querySelector("canvas")),
      rowsInView: marked.filter(isInView).map((row) => row.innerText),
    };
  });
}

// A hover may scroll first, and the scroll's event, which hides a tooltip, comes a frame later.
async function tooltipOver(page, locator, options) {
  await locator.hover(options);
  await nextFrame(page);
  await locator.hover(options);
  return tooltip(page);
}

async function clickAndLook(page, locator) {
  await locator.click();
  return view(page);
}

// Where the pointer meets an instruction in the middle of the canvas whose tooltip starts so.
async function findInstruction(page, title) {
  const canvas = page.locator("canvas");
  await canvas.scrollIntoViewIfNeeded();
  await nextFrame(page);
  const { x, y, width, height } = await canvas.boundingBox();
  for (let down = FIRST_LANE + 10; down < height; down += LANE) {
    const point = [x + (GUTTER + width) / 2, y + down];
    await page.mouse.move(...point);
    if ((await tooltip(page)).startsWith(title)) return point;
  }
  throw new Error(`no instruction ${title}`);
}

// Centres an instruction of the selection, and returns its title.
async function centreAnInstruction(page) {
  for (let i = 0; i < 2; i++) await page.getByLabel("Zoom in").click();
  await page.getByRole("button", { name: "Next" }).click();
  return (await view(page)).selection.split(", at ").at(-1);
}

const waitForSelection = (page) => page.waitForSelector('tr[aria-selected="true"]');

module.exports = {
  async reset(page) {
    await page.keyboard.press("Escape");
    await page.evaluate(() => {
      document.querySelector('[aria-label="Show all"]')?.click();
      scrollTo(0, 0);
    });
  },

  async zoom(page) {
    const ranges = [await page.innerText("#range")];
    const noteRange = async () => ranges.push(await page.innerText("#range"));
    const whole = await picture(page);
    await page.locator("canvas").hover({ position: { x: 600, y: 35 } });
    await page.keyboard.down("Control");
    await page.mouse.wheel(0, -600);
    await page.keyboard.up("Control");
    await page.waitForFunction(
      (text) => document.getElementById("range").innerText !== text,
      ranges[0],
    );
    await noteRange();
    await page.getByLabel("Zoom in").click();
    await noteRange();
    const changesPicture = (await picture(page)) !== whole;
    await page.getByLabel("Show all").click();
    await noteRange();
    return { ranges, changesPicture };
  },

  // From a line to its first instruction, and from that, with the source off screen, back.
  async lineAndBack(page) {
    const whole = await picture(page);
    const row = page.locator("tr.pick").first();
    const seen = { fromLine: await clickAndLook(page, row), row: await row.innerText() };
    seen.changesPicture = (await picture(page)) !== whole;
    const title = await centreAnInstruction(page);
    await page.keyboard.press("Escape");
    await page.locator("canvas").evaluate((canvas) => {
      canvas.scrollIntoView({ block: "end" });
      document.querySelector("#source .scroll").scrollTop = 1e6;
    });
    const point = await findInstruction(page, title);
    seen.tooltip = await tooltip(page);
    await page.mouse.click(...point);
    await waitForSelection(page);
    return { ...seen, fromInstruction: await view(page) };
  },

  // The first link of each row of a card, one after the other.
  async links(page) {
    await page.evaluate(() => document.querySelectorAll("details").forEach((d) => (d.open = true)));
    const seen = {};
    for (const card of ["problems", "findings", "changes", "decisions"]) {
      const links = await page.locator(`#${card} td > button.link:first-of-type`).all();
      seen[card] = [];
      for (const link of links.slice(0, 8)) seen[card].push(await clickAndLook(page, link));
    }
    return seen;
  },

  async keyboard(page) {
    const isOnCanvas = () => page.evaluate(() => document.activeElement.matches("canvas"));
    for (let i = 0; i < 50 && !(await isOnCanvas()); i++) await page.keyboard.press("Tab");
    const seen = {};
    for (const key of ["Enter", "w", "Shift+ArrowRight", "Shift+ArrowDown"]) {
      await page.keyboard.press(key);
      seen[key] = await view(page);
    }
    for (let i = 0; i < 6; i++) await page.keyboard.press("Tab");
    await page.keyboard.press("Escape");
    return { ...seen, wasOnCanvas: await isOnCanvas(), Escape: await view(page) };
  },

  // For each lane, the share of its pixels that have the engine's full colour.
  async ink(page) {
    await nextFrame(page);
    const measure = (canvas, [left, first, pitch, height]) => {
      const width = canvas.width - left;
      const { data } = canvas.getContext("2d").getImageData(left, first, width, 3 * pitch);
      return ["DMA", "DVE", "Activation"].map((engine, lane) => {
        const hex = getComputedStyle(canvas).getPropertyValue(`--${engine}`).trim();
        const red = parseInt(hex.slice(1, 3), 16);
        const own = data.subarray(4 * width * lane * pitch, 4 * width * (lane * pitch + height));
        const inked = own.filter((value, i) => i % 4 === 0 && value === red && own[i + 3] > 200);
        return inked.length / (width * height);
      });
    };
    return page.locator("canvas").evaluate(measure, [GUTTER, FIRST_LANE, LANE, LANE_HEIGHT]);
  },

  async memory(page) {
    const canvas = page.locator("canvas");
    const { width, height } = await canvas.boundingBox();
    const seen = [];
    for (const x of [GUTTER + 2, (GUTTER + width) / 2]) {
      seen.push(await tooltipOver(page, canvas, { position: { x, y: height - 10 } }));
    }
    return seen;
  },

  async layer(page) {
    return clickAndLook(page, page.locator("#layers tr.pick").first());
  },

  async dots(page) {
    const seen = [];
    for (const mark of await page.locator("#progress :is(circle, rect)").all()) {
      seen.push(await tooltipOver(page, mark));
    }
    return seen;
  },

  async narrow(page) {
    await page.setViewportSize({ width: 800, height: 900 });
    await nextFrame(page);
    const seen = await page.evaluate(() => {
      const all = (selector) => [...document.querySelectorAll(selector)];
      const size = (text) => parseFloat(getComputedStyle(text).fontSize) * text.getScreenCTM().a;
      return {
        cutOff: all("html, .card, .scroll, td")
          .filter((each) => each.scrollWidth > each.clientWidth + 1)
          .map((each) => each.innerText.slice(0, 80)),
        hiddenCells: all(".source :is(td, th)").filter((cell) => !cell.offsetWidth).length,
        labelSizes: all("svg text").map(size),
      };
    });
    await page.setViewportSize({ width: 1280, height: 900 });
    return seen;
  },

  async doubleClickAndPan(page) {
    await page.locator("#source tr.pick").last().click();
    const title = await centreAnInstruction(page);
    const point = await findInstruction(page, title);
    const look = async () => [(await view(page)).selection, await page.innerText("#range")];
    const before = await look();
    await page.mouse.dblclick(point[0], point[1] + LANE);
    await page.waitForTimeout(600);
    const after = await look();
    await page.mouse.move(...point);
    const tooltips = [await tooltip(page)];
    for (let i = 0; i < 6; i++) await page.keyboard.press("ArrowLeft");
    tooltips.push(await tooltip(page));
    await page.mouse.move(point[0], point[1] + 1);
    tooltips.push(await tooltip(page));
    return { before, after, tooltips };
  },

  async colours(page) {
    const seen = [];
    for (const colorScheme of ["dark", "light"]) {
      await page.emulateMedia({ colorScheme });
      seen.push(await page.evaluate(() => getComputedStyle(document.body).backgroundColor));
    }
    return seen;
  },
};
