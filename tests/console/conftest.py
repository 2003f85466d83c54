import pytest

from tests.monitors.conftest import judge  # noqa: F401
from tests.support.browser import chromium


@pytest.fixture(scope="module")
def browser():
    """Not for the session: Playwright's event loop would stand in the way of other tests' own."""
    with chromium() as browser:
        yield browser


@pytest.fixture
def page(browser):
    """A test fails if a script does, or if the content security policy has to block something."""
    page, problems = browser.new_page(), []
    page.set_default_timeout(15_000)
    page.on("pageerror", problems.append)
    page.on("console", lambda line: "Content Security Policy" in line.text and problems.append(line.text))
    yield page
    page.close()
    assert not problems
