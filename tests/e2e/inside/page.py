"""The live map, as a test drives it."""

from selenium.webdriver import ActionChains
from selenium.webdriver.support.wait import WebDriverWait


class Page:
    def __init__(self, browser, url):
        self.browser = browser
        browser.get(url)
        self.wait_for_text("#connection", "Live")

    def all(self, selector):
        return self.browser.find_elements("css selector", selector)

    def wait(self, selector, count=None):
        def found(_):
            return bool(self.all(selector)) if count is None else len(self.all(selector)) == count

        WebDriverWait(self.browser, 90, 0.1).until(found, f"{count} of {selector}")
        return self.all(selector)

    def text(self, selector):
        return self.browser.execute_script("return document.querySelector(arguments[0]).innerText", selector)

    def wait_for_text(self, selector, text):
        WebDriverWait(self.browser, 90, 0.1).until(
            lambda _: text in self.text(selector), f"{text} in {selector}"
        )

    def click(self, selector):
        self.wait(selector)[0].click()

    def press(self, *keys):
        ActionChains(self.browser).send_keys(*keys).perform()
        return self.browser.switch_to.active_element

    def photograph(self, folder, scheme):
        """Returns the page's colour."""
        features = [{"name": "prefers-color-scheme", "value": scheme}]
        self.browser.execute_cdp_cmd("Emulation.setEmulatedMedia", {"features": features})
        self.browser.save_screenshot(folder / f"{scheme}.png")
        return self.all("body")[0].value_of_css_property("background-color")
