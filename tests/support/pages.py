"""Reading the page in a browser."""


def texts(page, selector):
    page.locator(selector).first.wait_for()
    return page.locator(selector).all_inner_texts()


def _navigate(page, target, script, argument=None):
    """Runs a script that leads to another view of the open page, and gives that view's text."""
    waiting = "onhashchange = () => done(); setTimeout(fail, 20_000, 'it led nowhere')"
    target.evaluate(f"(x) => new Promise((done, fail) => {{ {waiting}; {script} }})", argument)
    return page.inner_text("#view")


def show(page, fragment):
    return _navigate(page, page, "location.hash = x", fragment)


def go_back(page):
    return _navigate(page, page, "history.back()")


def follow(page, selector):
    return _navigate(page, page.locator(selector).first, "x.click()")
