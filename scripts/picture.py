#!/usr/bin/env python3
"""Makes docs/report.png, the README's picture, from a real run of the matrix multiply example.

Run it after `eval "$(scripts/vendor-env)"` and a release build, with $KERNMARK_PYTHON.
"""

import os
import subprocess
import tempfile
from pathlib import Path

from playwright.sync_api import sync_playwright

ROOT = Path(__file__).resolve().parents[1]


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        os.environ["KERNMARK_CACHE"], page = folder, Path(folder, "report.html")
        run = ["run", "examples/matmul/matmul.toml", "--axis=n=64,128,256", f"--html={page}"]
        for words in (["peak"], run):
            subprocess.run(
                ["target/release/kernmark", *words, "--backend=cpu-ref"], cwd=ROOT, check=True
            )
        browser = playwright.chromium.launch(executable_path=os.environ["KERNMARK_CHROMIUM"])
        tab = browser.new_page(viewport={"width": 1280, "height": 1000})
        tab.goto(page.as_uri())
        tab.screenshot(path=ROOT / "docs/report.png")


if __name__ == "__main__":
    main()
