"""Opens local pages in headless Chromium, noting errors and any reach for the network.

with opened(path) as visit:
    visit.page.click("button")
assert visit.errors == visit.requests == []
"""

import shutil
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import pytest

FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


@dataclass
class Visit:
    page: object
    errors: list = field(default_factory=list)
    requests: list = field(default_factory=list)  # for anything but the page itself


@contextmanager
def chromium():
    """A browser for several visits. Close it before another is started, so not session-wide."""
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if not program:
        pytest.skip("chromium is not on PATH")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=FLAGS)


@contextmanager
def visiting(browser, path, width=1100, height=800, **options):
    """`options` go to Playwright's `new_context`, such as `has_touch=True`."""
    address = Path(path).resolve().as_uri()
    size = {"width": width, "height": height}
    with browser.new_context(viewport=size, offline=True, **options) as context:
        visit = Visit(context.new_page())

        def note_request(request):
            if request.url != address and not request.url.startswith(("data:", "blob:")):
                visit.requests.append(request.url)

        visit.page.on("request", note_request)
        visit.page.on("pageerror", lambda error: visit.errors.append(str(error)))
        visit.page.on(
            "console", lambda said: said.type == "error" and visit.errors.append(said.text)
        )
        visit.page.goto(address)
        yield visit


@contextmanager
def opened(path, **options):
    with chromium() as browser, visiting(browser, path, **options) as visit:
        yield visit
