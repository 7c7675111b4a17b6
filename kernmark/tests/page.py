"""Opens a page in Chromium, measures it, uses its table of all results, and prints what it saw as JSON.

Its arguments are the page, and optionally a text to filter by and the title of the section to use.
"""

import json
import os
import sys
from pathlib import Path

from playwright.sync_api import sync_playwright

CELLS = "rows => rows.filter(row => !row.hidden).map(row => [...row.cells].map(c => c.textContent))"
PAST_THE_EDGE = "all => all.filter(own => own.getBoundingClientRect().right > innerWidth).length"
HIDING = "all => all.filter(own => own.scrollHeight > own.clientHeight + 1).length"
SMALLEST_TEXT = """all => Math.min(99, ...all.map(text => parseFloat(getComputedStyle(text).fontSize)
    * text.ownerSVGElement.getBoundingClientRect().width / text.ownerSVGElement.viewBox.baseVal.width))"""
THINNEST = "all => Math.min(99, ...all.map(bar => bar.width.baseVal.value))"


def measure(page):
    """Each of these is false on a sound page."""
    page.add_style_tag(content="figure { content-visibility: visible }")
    faults = {
        "foreign": page.locator("img, a, i, iframe, body script:not(:last-child)").count(),
        "overflows": page.evaluate("document.documentElement.scrollWidth > innerWidth"),
        "names off screen": page.locator("td:first-child").evaluate_all(PAST_THE_EDGE),
        "small text": page.locator("svg text").evaluate_all(SMALLEST_TEXT) < 9,
        "bars with no width": page.locator("svg rect").evaluate_all(THINNEST) < 1,
        "hidden news": page.locator(".news .scroll").evaluate_all(HIDING),
    }
    page.set_viewport_size({"width": 1280, "height": 800})
    verdicts = page.locator("th", has_text="verdict")
    faults["verdict off screen"] = verdicts.evaluate_all(PAST_THE_EDGE)
    page.emulate_media(media="print")
    faults["lost in print"] = page.locator(".scroll").evaluate_all(HIDING)
    page.emulate_media(media="screen")
    return [name for name, fault in faults.items() if fault]


def use(page, text, title):
    section = page.locator(f"section[data-title='{title}']")
    rows = section.locator("table").first.locator("tbody tr")
    seen = {"written": rows.evaluate_all(CELLS)}
    for heading in ("time", "95% interval") if title == "All results" else ():
        seen[heading] = []
        for _ in range(3):
            section.get_by_text(heading, exact=True).first.click()
            seen[heading].append(rows.evaluate_all(CELLS))
    box = section.get_by_role("searchbox").first
    box.fill("no such words")
    seen["says none"] = section.get_by_text("No row matches.").first.is_visible()
    box.fill(text)
    seen["filtered"] = rows.evaluate_all(CELLS)
    page.goto("about:blank")
    page.go_back()
    seen["in step"] = (
        rows.evaluate_all(CELLS) == seen["filtered" if box.input_value() else "written"]
    )
    return seen


with sync_playwright() as playwright:
    browser = playwright.chromium.launch(executable_path=os.environ["KERNMARK_CHROMIUM"])
    page = browser.new_page(viewport={"width": 375, "height": 800}, offline=True)
    page.set_default_timeout(300_000)
    complaints, requests = [], set()
    page.on("console", lambda message: complaints.append(message.text))
    page.on("pageerror", lambda error: complaints.append(str(error)))
    page.on("request", lambda request: requests.add(request.url.split(":")[0]))
    page.goto(Path(sys.argv[1]).resolve().as_uri())
    seen = {"faults": measure(page), "text": page.locator("body").inner_text()}
    seen["marks"] = {
        section.get_attribute("data-title"): section.locator("svg circle").evaluate_all(
            "all => all.map(mark => getComputedStyle(mark).fill)"
        )
        for section in page.locator("section:has(svg)").all()
    }
    if len(sys.argv) > 2:
        seen |= use(page, sys.argv[2], (sys.argv[3:] or ["All results"])[0])
    seen["faults"] += complaints + sorted(requests - {"file"})
    print(json.dumps(seen))
