"""Fixtures for tests in a real browser."""

import shutil
from contextlib import contextmanager

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect, sync_playwright

from tests.support.clients import wait_for
from tests.support.visitor import sign_in_path

NAMES = ("chromium", "chromium-browser", "google-chrome", "google-chrome-stable")
PHONE = {"width": 375, "height": 740}
_DISABLED_FEATURES = (
    # Each new window would render the address bar's popups, which costs more than most tests do.
    *("WebUIOmniboxPopup", "WebUIOmniboxAimPopup"),
    # This list replaces Playwright's, which keeps input and navigation prompt and Chromium offline.
    *("PaintHolding", "AvoidUnnecessaryBeforeUnloadCheckSync", "DestroyProfileOnBrowserClose"),
    *("HttpsUpgrades", "HttpsFirstBalancedModeAutoEnable", "MediaRouter", "LensOverlay"),
    *("OptimizationHints", "NetworkTimeServiceQuerying", "PreconnectToSearch", "AimEnabled"),
    *("Translate", "AutofillServerCommunication"),
)
_SWITCHES = ["--disable-gpu", f"--disable-features={','.join(_DISABLED_FEATURES)}"]
# Makes a test's outcome independent of the machine's speed.
_BEFORE_EACH_PAGE = """{
  // Playwright waits for a disabled control, so it acts only once the page's scripts have run.
  new MutationObserver((_, observer) => {
    observer.disconnect();
    if (document.readyState !== "complete") document.documentElement.ariaDisabled = "true";
  }).observe(document, { childList: true });
  addEventListener("load", () => (document.documentElement.ariaDisabled = null));

  // Toasts and held forms time out after ten seconds. Here only `page.clock` gets that far.
  const schedule = setTimeout;
  window.setTimeout = (run, delay, ...rest) => delay >= 10_000 ? 0 : schedule(run, delay, ...rest);
}"""


@pytest.fixture(scope="module")
def chromium():
    found = next(filter(None, map(shutil.which, NAMES)), None)
    if not found:
        pytest.skip(f"needs a browser on the PATH: one of {', '.join(NAMES)}")
    expect.set_options(timeout=20_000)
    with pytest.MonkeyPatch.context() as patch, sync_playwright() as playwright:
        # Playwright keeps an event loop in this thread, which Django takes for async code.
        patch.setenv("DJANGO_ALLOW_ASYNC_UNSAFE", "1")
        yield playwright.chromium.launch(executable_path=found, args=_SWITCHES)


@pytest.fixture
def browse(chromium, team):
    """Opens a page as somebody. A script error or a breach of the CSP fails the test."""
    contexts, problems = [], []

    def note(message):
        if message.type == "error" and "Content Security Policy" in message.text:
            problems.append(message.text)

    def open_as(user, path="", **options):
        context = chromium.new_context(base_url=team.url, **options)
        contexts.append(context)
        context.add_init_script(_BEFORE_EACH_PAGE)
        page = context.new_page()
        page.on("pageerror", problems.append)
        page.on("console", note)
        if user:
            context.request.get(sign_in_path(user), max_redirects=0)
        page.goto(path if path.startswith(("/", "http")) else f"/p/{team.project.public_id}/{path}")
        return page

    yield open_as
    for context in contexts:
        context.close()
    assert not problems


def wait_until_idle(page):
    """A toast or a live update can show an action's result before the page has been refreshed."""
    expect(page.locator("[aria-busy], .htmx-request, html[aria-disabled]")).to_have_count(0)


@contextmanager
def slow_post(page, start):
    """The POST that `start` causes reaches the server only when the block ends."""
    held = []

    def hold_the_first(route):
        if held or route.request.method != "POST":
            route.continue_()
        else:
            held.append(route)

    page.route("**/*", hold_the_first)
    start()
    # Playwright runs handlers only during a call, and this one needs no answer from the page.
    wait_for(lambda: page.context.cookies() and held)
    yield
    held[0].continue_()


def assert_accessible(page):
    """No serious axe finding, and nothing wider than the window."""
    wait_until_idle(page)
    found = Axe().run(page, options={"resultTypes": ["violations"], "preload": False})
    serious = [
        (each["id"], [node["html"] for node in each["nodes"]])
        for each in found.response["violations"]
        if each["impact"] in ("serious", "critical")
    ]
    assert not serious, page.url
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth"), page.url
