"""A page object for the review desk in Chromium."""

import re
from contextlib import closing, contextmanager

from playwright.sync_api import expect

import broadsheet

expect.set_options(timeout=30_000)


class ReviewTab:
    """Each action waits until the application has processed it."""

    def __init__(self, page, output_directory):
        self.page = page
        self.output_directory = output_directory

    def wait_until_idle(self):
        self.page.wait_for_selector("body[aria-busy=false]")

    def press_keys(self, *keys):
        for key in keys:
            self.page.keyboard.press(key)
        self.wait_until_idle()

    def click_button(self, label):
        self.page.get_by_role("button", name=label, exact=True).click()
        self.wait_until_idle()

    def locate_block(self, text):
        """Return the region's element in the text panel."""
        return self.page.locator(".region", has_text=re.compile(text))

    def locate_outline(self, text):
        """Return the region's element in the viewer."""
        region_id = self.locate_block(text).get_attribute("data-region")
        return self.page.locator(f'path[data-region="{region_id}"]')

    def select_region(self, text):
        self.locate_block(text).click()
        self.wait_until_idle()

    def drag_mouse(self, start, end):
        self.page.mouse.move(*start)
        self.page.mouse.down()
        self.page.mouse.move(*end, steps=4)
        self.page.mouse.up()
        self.wait_until_idle()

    def retype_line(self, old_text, new_text):
        self.page.locator(".line", has_text=re.compile(old_text)).dblclick()
        self.wait_until_idle()
        self.page.fill("#editor input", new_text)
        self.press_keys("Enter")

    def load_stored_page(self):
        return broadsheet.load(self.output_directory).pages[0]

    def load_stored_order(self):
        """Return the first word of each region, grouped by article."""
        return [[region.text.split()[0] for region in part] for part in self.load_stored_page().ordered_parts]


@contextmanager
def open_review_tab(browser, url, output_directory):
    """Yield a tab that shows all of page 1. Fail if a script throws or a request goes to another origin."""
    script_errors = []
    request_urls = []
    with closing(browser.new_page(viewport={"width": 1400, "height": 850})) as page:
        page.on("pageerror", lambda error: script_errors.append(error))
        page.on("request", lambda request: request_urls.append(request.url))
        tab = ReviewTab(page, output_directory)
        page.goto(url)
        tab.wait_until_idle()
        page.select_option("#pages", "1")
        tab.press_keys("0")
        yield tab
    assert not script_errors
    assert all(request_url.startswith((url, "data:")) for request_url in request_urls)
