"""How soon the viewer answers on one text of 100,000 words, in Chromium: viewer.py TEXTS"""

import shutil
import sys
import tempfile
import time
from pathlib import Path

from inputs import articles, take
from playwright.sync_api import sync_playwright

import rstray

# From a click on one of the elements until the frame that shows its effect has been drawn.
CLICK = """async ([selector, share]) => {
  const drawn = () => new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
  const all = document.querySelectorAll(selector);
  const target = all[Math.floor(share * all.length)];
  target.scrollIntoView();
  await drawn();
  await drawn();
  const started = performance.now();
  target.click();
  await drawn();
  return performance.now() - started;
}"""
TARGETS = [
    "#text .chip",
    "#review",
    "#confirm",
    "#show-outline",
    "[role=treeitem]",
    "#show-diagram",
    "#show-digest",
    "#show-text",
]


def main(location: str) -> None:
    text = "\n\n".join(take(articles(location), 100_000))
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        rstray.write(rstray.load()(text), path := Path(folder, "tree.html"))
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        started = time.perf_counter()
        page.goto(path.as_uri())
        page.locator("#viewer").wait_for()
        print(f"{len(text.split()):,} words open in {time.perf_counter() - started:.1f} s")
        for selector in TARGETS:
            times = sorted(page.evaluate(CLICK, [selector, n / 9]) for n in range(9))
            print(f"{selector:18}median {times[4]:4.0f} ms, worst {times[-1]:4.0f}")


if __name__ == "__main__":
    main(*sys.argv[1:])
