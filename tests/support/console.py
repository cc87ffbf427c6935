"""A console to open in a browser."""

from contextlib import contextmanager

from playwright.sync_api import expect

from pipeline.monitoring import Monitor
from pipeline.service.accounts import add_account
from pipeline.settings.schema import ConsoleSettings
from pipeline.web.server import serving


@contextmanager
def console(service, settings_file=None):
    """Gives a function that signs a page in with a new account, at the part of the address after the #."""
    with serving(service, ConsoleSettings(port=0), Monitor(), settings_file) as link:

        def sign_in(page, at="", name="ada", role="admin"):
            page.goto(f"{link.partition('signin')[0]}#{at}")
            page.get_by_label("Your key").fill(add_account(service.store, "test", name, role))
            press(page, "Sign in")
            expect(page.locator("main h1")).not_to_have_text("reid-pipeline")
            return page

        yield sign_in


def press(within, name):
    within.get_by_role("button", name=name, exact=True).click()


def go(page, at):
    """The page before stays until this one is ready, and may have the same fields."""
    before = page.locator("main > section").element_handle()
    page.goto(f"{page.url.partition('#')[0]}#{at}")
    before.wait_for_element_state("hidden")


def upload(page, *photos):
    files = [
        {"name": f"{n}.jpg", "mimeType": "image/jpeg", "buffer": each} for n, each in enumerate(photos, 1)
    ]
    page.get_by_label("Photos or a clip").set_input_files(files)
