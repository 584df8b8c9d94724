import os
import shutil
import subprocess
import time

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


@pytest.fixture(scope="module")
def firefox(tmp_path_factory):
    """Playwright drives only a Firefox of its own, so this one is driven through Marionette."""
    if not (path := shutil.which("firefox-esr") or shutil.which("firefox")):
        _lacking("no Firefox: put `firefox-esr` or `firefox` on PATH")
    try:
        from marionette_driver.marionette import Marionette
    except ImportError:
        _lacking("no marionette-driver: install the extra 'test'")
    profile = tmp_path_factory.mktemp("firefox")
    (profile / "user.js").write_text(
        'user_pref("marionette.port", 0); user_pref("dom.navigation.navigationRateLimit.count", 0);'
    )
    command = [path, "--headless", "--offline", "--marionette", "--profile", profile]
    process = subprocess.Popen(command, stderr=subprocess.DEVNULL)
    try:
        port = profile / "MarionetteActivePort"
        while not (port.exists() and port.read_text()):
            assert process.poll() is None, "Firefox ended as it started"
            time.sleep(0.1)
        browser = Marionette(port=int(port.read_text()))
        browser.start_session({"timeouts": {"script": 300_000}})
        yield browser
        browser.delete_session()
    finally:
        process.terminate()
        process.wait()


@pytest.fixture(params=["chromium", "firefox"])
def evaluate(request):
    """Gives what a function in JavaScript returns on a report's page, in each of the browsers."""
    if request.param == "chromium":
        visit = request.getfixturevalue("visit")
        return lambda folder, function: visit(folder).evaluate(function)
    browser = request.getfixturevalue("firefox")

    def in_firefox(folder, function):
        browser.navigate("about:blank")
        browser.navigate((folder / "index.html").as_uri())
        return browser.execute_script(f"const given = {function}; return given()", sandbox=None)

    return in_firefox
