"""Reports in headless Chromium, with a note of every script error and network request."""

import shutil
from contextlib import contextmanager

PHONE, DESKTOP = {"width": 390, "height": 800}, {"width": 1280, "height": 800}
# An A4 page inside its usual margins.
PAPER = {"width": 718, "height": 1040}

# Returns each text that touches another or leaves its chart, and each table that leaves the page.
_MISPLACED = """(isPaper) => {
  const faults = [];
  for (const chart of document.querySelectorAll("svg.tsmon-figure")) {
    if (!chart.checkVisibility()) continue;
    const whole = chart.getBoundingClientRect();
    const texts = [...chart.querySelectorAll("text")];
    const boxes = texts.map((text) => text.getBoundingClientRect());
    const slack = 1;  // A line of text has some empty room above and below.
    boxes.forEach((box, index) => {
      const name = texts[index].textContent;
      const beyond = Math.max(whole.left - box.left, box.right - whole.right,
                              whole.top - box.top, box.bottom - whole.bottom);
      if (beyond > slack) faults.push(`${name} is cut`);
      boxes.slice(0, index).forEach((earlier, at) => {
        const across = Math.min(box.right, earlier.right) - Math.max(box.left, earlier.left);
        const down = Math.min(box.bottom, earlier.bottom) - Math.max(box.top, earlier.top);
        if (across > slack && down > slack) faults.push(`${name} touches ${texts[at].textContent}`);
      });
    });
  }
  const page = document.documentElement;
  if (page.scrollWidth > page.clientWidth) faults.push("the page is wider than its window");
  for (const table of isPaper ? document.querySelectorAll("table") : []) {
    if (table.getBoundingClientRect().right > page.clientWidth) faults.push("a table is cut");
  }
  return faults;
}"""


@contextmanager
def chromium():
    from playwright.sync_api import sync_playwright  # Only `make test-browser` installs it.

    found = filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome")))
    program = next(found, None)
    assert program, "these tests need Chromium on the PATH"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=["--disable-gpu"])


@contextmanager
def opened(browser, file, window=DESKTOP, **options):
    """Yield a file's page, and fail afterwards if it had an error or asked for anything."""
    faults = []
    with browser.new_page(viewport=window, **options) as page:
        page.on("pageerror", lambda error: faults.append(str(error)))
        page.on("console", lambda message: message.type == "error" and faults.append(message.text))
        page.on("request", lambda sent: sent.url != file.as_uri() and faults.append(sent.url))
        page.context.set_offline(True)
        page.goto(file.as_uri())
        if window is PAPER:
            page.emulate_media(media="print")
            page.evaluate("dispatchEvent(new Event('beforeprint'))")
        yield page
    assert not faults, faults


def misplaced(page):
    return page.evaluate(_MISPLACED, page.viewport_size == PAPER)
