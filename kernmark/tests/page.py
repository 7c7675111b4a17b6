"""Opens a page in Chromium, measures it, holds its charts to its tables, uses one of those, and prints what it saw as JSON.

Its arguments are the page, and optionally a text to filter by and the title of the section to use.
"""

import json
import os
import re
import sys
from pathlib import Path

from playwright.sync_api import sync_playwright

CELLS = """rows => rows.filter(row => !row.hidden)
    .map(row => [...row.cells].map(cell => (cell.querySelector('summary') ?? cell).textContent))"""
PAST_THE_EDGE = "all => all.filter(own => own.getBoundingClientRect().right > innerWidth).length"
HIDING = "all => all.filter(own => own.scrollHeight > own.clientHeight + 1).length"
SIDEWAYS = "all => all.filter(own => own.scrollWidth > own.clientWidth + 1).length"
SMALLEST_TEXT = """all => Math.min(99, ...all.map(text => parseFloat(getComputedStyle(text).fontSize)
    * text.ownerSVGElement.getBoundingClientRect().width / text.ownerSVGElement.viewBox.baseVal.width))"""
THINNEST = "all => Math.min(99, ...all.map(bar => bar.width.baseVal.value))"
LEADING_NOWHERE = "all => all.filter(link => !document.getElementById(link.hash.slice(1))).length"
CHARTS = """all => all.map(figure => {
    const texts = (parent, selector) => [...parent.querySelectorAll(selector)].map(own => own.textContent);
    return {
        section: figure.closest('section').dataset.title,
        names: texts(figure, '.name'),
        values: texts(figure, '.value'),
        ticks: texts(figure, 'text.x, .ticks span'),
        tooltips: texts(figure, '.mark title'),
        tones: [...figure.querySelectorAll('circle, rect')].map(own => getComputedStyle(own).fill),
    };
})"""


def has_repeats(texts):
    return len(set(texts)) < len(texts)


def drawn_figures(chart):
    """Each figure of a chart, after the words that its row in a table must have."""
    if chart["section"] == "Along the axes":
        parts = (re.fullmatch(r"(.*) on .*: (.*), (.*)", tip) for tip in chart["tooltips"])
        return [([part[1].split()[0], part[2]], part[3]) for part in parts]
    if chart["section"] == "Timeline":  # Its figures are sums of several rows.
        return []
    # A plot's names are its legend, and have no values.
    bands = zip(chart["names"], chart["values"], strict=False)
    return [([name.split(" on ")[0]], value) for name, value in bands]


def not_in_a_table(page, charts):
    rows_by_cell = {}
    for cells in page.locator("tbody tr").evaluate_all(CELLS):
        for cell in cells:
            rows_by_cell.setdefault(cell.rstrip("*†‡"), []).append(" ".join(cells))
    return [
        (words, value)
        for chart in charts
        for words, value in drawn_figures(chart)
        if not any(all(word in row for word in words) for row in rows_by_cell.get(value, []))
    ]


def measure(page, charts):
    """Each of these is false on a sound page."""
    faults = {
        "foreign": page.locator(
            "img, a:not(nav a), i, iframe, body script:not(:last-child)"
        ).count(),
        "dead links": page.locator("a").evaluate_all(LEADING_NOWHERE),
        "overflows": page.evaluate("document.documentElement.scrollWidth > innerWidth"),
        "scrolls sideways": page.locator(".scroll").evaluate_all(SIDEWAYS),
        "small text": page.locator("svg text").evaluate_all(SMALLEST_TEXT) < 9,
        "bars with no width": page.locator("svg rect").evaluate_all(THINNEST) < 0.5,
        "hidden news": page.locator(".news .scroll").evaluate_all(HIDING),
        "no heading": "" in page.locator("th").all_text_contents(),
        "no tooltip": page.locator(".mark:not(:has(title))").count(),
        "like labels": [
            own for own in charts if has_repeats(own["names"]) or has_repeats(own["ticks"])
        ],
        "not in a table": not_in_a_table(page, charts),
    }
    page.emulate_media(media="print")
    page.set_viewport_size({"width": 700, "height": 800})  # A4, within its margins
    faults["rows lost in print"] = page.locator(".scroll").evaluate_all(HIDING)
    faults["columns lost in print"] = page.locator("td").evaluate_all(PAST_THE_EDGE)
    page.emulate_media(media="screen")
    page.set_viewport_size({"width": 1280, "height": 800})
    verdicts = page.locator("th", has_text="verdict")
    faults["verdict off screen"] = verdicts.evaluate_all(PAST_THE_EDGE)
    return [f"{name}: {fault}" for name, fault in faults.items() if fault]


def use(page, text, title):
    section = page.locator(f"section[data-title='{title}']")
    rows = section.locator("table").first.locator("tbody tr")
    seen = {"written": rows.evaluate_all(CELLS)}
    for heading in ("time", "95% interval") if title == "All results" else ("count",):
        seen[heading] = []
        for _ in range(3):
            section.get_by_text(heading, exact=True).first.click()
            seen[heading].append(rows.evaluate_all(CELLS))
    box = section.get_by_role("searchbox").first
    box.fill("no such words")
    seen["says none"] = section.get_by_text("No row matches.").first.is_visible()
    box.fill(text)
    seen["filtered"] = rows.evaluate_all(CELLS)
    seen["counted"] = section.locator("output").first.inner_text()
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
    page.add_style_tag(content="figure { content-visibility: visible }")
    charts = page.locator("figure").evaluate_all(CHARTS)
    seen = {
        "charts": charts,
        "faults": measure(page, charts),
        "text": page.locator("body").inner_text(),
    }
    seen["alarms"] = page.locator(".alarm").all_inner_texts()
    if len(sys.argv) > 2:
        seen |= use(page, sys.argv[2], (sys.argv[3:] or ["All results"])[0])
    seen["faults"] += complaints + sorted(requests - {"file"})
    print(json.dumps(seen))
