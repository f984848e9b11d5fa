import shutil

import pytest
from playwright.sync_api import sync_playwright


@pytest.fixture(scope="module")
def browser():
    # The shell is the same engine with no window, at a third of the cost.
    if not (chromium := shutil.which("chromium-headless-shell") or shutil.which("chromium")):
        pytest.skip("Chromium is not installed")
    with sync_playwright() as playwright:
        # Chromium must not call home: no name resolves.
        flags = ["--host-resolver-rules=MAP * ~NOTFOUND"]
        yield playwright.chromium.launch(executable_path=chromium, args=flags)


@pytest.fixture
def opened(browser):
    """Opens a run's report offline. It may ask for no other file, and may raise no error."""
    page, faults = browser.new_page(offline=True), []
    page.on("pageerror", faults.append)
    page.on("request", lambda r: r.url.endswith("/report.html") or faults.append(r.url))

    def open_report(run):
        page.goto((run.folder / "report.html").as_uri())
        return page

    yield open_report
    page.close()
    assert not faults
