"""Headless Chromium and Firefox behind one interface, through Selenium."""

import base64
import os
import shutil
from pathlib import Path

import pytest

PHONE = 375
A4 = 672  # Pixels between the page's margins.
FAULTS = (Path(__file__).parent / "faults.js").read_text()
LEAST_PIXELS = 10.6  # 8 points.


class Browser:
    """`driver` is Selenium's. `logged` gathers console messages and uncaught errors."""

    def __init__(self, driver):
        self.driver, self.logged = driver, []
        self._tab = driver.current_window_handle
        driver.script.add_console_message_handler(self.logged.append)
        driver.script.add_javascript_error_handler(self.logged.append)

    def view(self, width=PHONE, *, dark=False, media="screen"):
        """Ask for print only once the page is open: Chromium forgets it on leaving one."""
        size = {"width": width, "height": 740}
        self.driver.browsing_context.set_viewport(context=self._tab, viewport=size)
        self._emulate("dark" if dark else "light", media)

    def _emulate(self, scheme, media):
        if self.driver.name == "firefox":  # Its own setting, and its developer tools' switch.
            with self.driver.context(self.driver.CONTEXT_CHROME):
                self.driver.execute_script(
                    "Services.prefs.setIntPref(arguments[0], arguments[1]);"
                    "gBrowser.selectedBrowser.browsingContext.mediumOverride = arguments[2];",
                    "layout.css.prefers-color-scheme.content-override",
                    ("dark", "light").index(scheme),
                    media,
                )
        else:
            features = [{"name": "prefers-color-scheme", "value": scheme}]
            emulated = {"media": media, "features": features}
            self.driver.execute_cdp_cmd("Emulation.setEmulatedMedia", emulated)

    def evaluate(self, expression, *arguments):
        return self.driver.execute_script(f"return {expression}", *arguments)

    def find(self, selector):
        return self.driver.find_element("css selector", selector)

    def pdf(self):
        """The page as it is printed on A4, with nothing shrunk to fit."""
        from selenium.webdriver.common.print_page_options import PrintOptions

        options = PrintOptions()
        options.page_width, options.page_height, options.shrink_to_fit = 21.0, 29.7, False
        return base64.b64decode(self.driver.print_page(options))


def start(name):
    webdriver = pytest.importorskip("selenium.webdriver")
    if name == "firefox":
        options, kind = webdriver.FirefoxOptions(), webdriver.Firefox
        options.binary_location = program("firefox-esr", "firefox")
        options.set_preference("ui.useOverlayScrollbars", 1)  # As on a phone, and on paper.
        arguments = ["--allow-system-access"]
        service = webdriver.FirefoxService(program("geckodriver"), service_args=arguments)
    else:
        options, kind = webdriver.ChromeOptions(), webdriver.Chrome
        options.binary_location = program("chromium", "chromium-browser", "google-chrome")
        options.add_argument("--hide-scrollbars")
        options.add_argument("--no-sandbox")  # Containers run as root, which it refuses otherwise.
        service = webdriver.ChromeService(program("chromedriver"))
    options.add_argument("--headless")
    options.enable_bidi = True
    return Browser(kind(options, service))


def program(*names):
    """The first of these on PATH. With none, the test is skipped, but fails in CI."""
    if path := next(filter(None, map(shutil.which, names)), None):
        return path
    return (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{names[0]} is not on PATH.")
