"""Opens a page in Chromium, uses its longest table, and prints what it saw as JSON."""

import json
import os
import sys
from pathlib import Path

from playwright.sync_api import sync_playwright

CELLS = "rows => rows.filter(row => !row.hidden).map(row => [...row.cells].map(c => c.textContent))"

with sync_playwright() as playwright:
    browser = playwright.chromium.launch(executable_path=os.environ["KERNMARK_CHROMIUM"])
    page = browser.new_page(viewport={"width": 390, "height": 800}, offline=True)
    seen = {"complaints": [], "requests": []}
    page.on("console", lambda message: seen["complaints"].append(message.text))
    page.on("pageerror", lambda error: seen["complaints"].append(str(error)))
    page.on("request", lambda request: seen["requests"].append(request.url.split(":")[0]))
    page.goto(Path(sys.argv[1]).resolve().as_uri())
    seen["text"] = page.locator("body").inner_text()
    seen["foreign"] = page.locator("img, a, i, iframe, body script:not(:last-child)").count()
    seen["overflows"] = page.evaluate("document.documentElement.scrollWidth > innerWidth")
    seen["marks"] = {
        section.get_attribute("data-title"): section.locator("svg circle").count()
        for section in page.locator("section:has(svg)").all()
    }
    section = page.locator("section[data-title='All results']")
    if len(sys.argv) > 2:
        rows = section.locator("table").first.locator("tbody tr")
        for order in ("ascending", "descending"):
            section.get_by_text("time", exact=True).first.click()
            seen[order] = rows.evaluate_all(CELLS)
        section.get_by_role("searchbox").first.fill(sys.argv[2])
        seen["filtered"] = rows.evaluate_all(CELLS)
    print(json.dumps(seen))
