import os
import shutil

import pytest


def _lacking(reason):
    if os.environ.get("ONNX_CONFORMANCE_REQUIRE_BROWSER") == "1":
        pytest.fail(reason, pytrace=False)
    pytest.skip(reason)


@pytest.fixture(scope="module")
def chromium():
    named = os.environ.get("ONNX_CONFORMANCE_CHROMIUM")
    found = map(shutil.which, [named] if named else ["chromium", "chromium-browser"])
    if not (path := next(filter(None, found), None)):
        _lacking("no Chromium: put `chromium` on PATH, or its path in ONNX_CONFORMANCE_CHROMIUM")
    try:
        from playwright.sync_api import sync_playwright
    except ImportError:
        _lacking("no playwright: install the extra 'test'")
    with sync_playwright() as playwright:
        quiet = ["--disable-background-networking", "--disable-component-update"]
        browser = playwright.chromium.launch(executable_path=path, args=quiet)
        yield browser
        browser.close()


@pytest.fixture
def visit(chromium):
    """Opens a report. The test fails if the page logs an error or asks for anything but itself."""
    contexts, faults = [], []

    def open_report(folder, fragment="", **settings):
        url = (folder / "index.html").as_uri()
        contexts.append(chromium.new_context(offline=True, **settings))
        page = contexts[-1].new_page()
        page.on("console", lambda message: faults.append(message.text))
        page.on("pageerror", lambda error: faults.append(error.stack))
        page.on("request", lambda r: r.url.partition("#")[0] == url or faults.append(r.url))
        page.goto(f"{url}#{fragment}")
        return page

    yield open_report
    for context in contexts:
        context.close()
    assert faults == []
