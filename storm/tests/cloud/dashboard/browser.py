"""Headless Chromium at the lab's Horizon, doing what a user would."""

import os
import pathlib
import shutil
import time
from urllib import parse

from selenium import webdriver
from selenium.common import exceptions
from selenium.webdriver.common.by import By
from selenium.webdriver.support import select

from cloudlab import layout
from storm.tests.cloud import users

#: A directory for a picture of each page that the tests look at.
SCREENSHOTS = os.environ.get('STORM_SCREENSHOTS')
#: A name that would leave a trace if any part of it were taken for code.
MARKUP = (
    '<img src=x onerror=storm_ran=1>"\'><svg onload=storm_ran=1>&amp;'
    '{$ "eval"+"uated" $}{{ "eval"|add:"uated" }}'
)

_FLAGS = (
    '--headless',
    '--disable-gpu',
    '--disable-quic',
    '--no-first-run',
    '--disable-background-networking',
    '--disable-component-update',
    '--disable-sync',
    '--disable-dev-shm-usage',
    '--no-proxy-server',
    '--hide-scrollbars',
)
_WIDTH, _HEIGHT = 1280, 800
_NOT_YET = (
    exceptions.NoSuchElementException,
    exceptions.StaleElementReferenceException,
    exceptions.ElementClickInterceptedException,
    exceptions.ElementNotInteractableException,
)
_DIALOG = '#modal_wrapper .modal.in:not(.loading) form'


class Browser:
    """Each step waits for what it needs, since pages redraw themselves."""

    def __init__(self, profile):
        options = webdriver.ChromeOptions()
        options.binary_location = shutil.which('chromium')
        options.set_capability('goog:loggingPrefs', {'browser': 'SEVERE'})
        for flag in (*_FLAGS, f'--user-data-dir={profile}'):
            options.add_argument(flag)
        if os.geteuid() == 0:
            options.add_argument('--no-sandbox')
        service = webdriver.ChromeService(shutil.which('chromedriver'))
        self.driver = webdriver.Chrome(options, service)
        self.driver.set_page_load_timeout(layout.PATIENCE)
        self._resize(_HEIGHT)
        self._user = None

    def quit(self):
        self.driver.quit()

    def visit(self, user, page):
        """Open a page as a user, who logs in if need be."""
        if user.name == self._user:
            self.open(page)
            return
        self.driver.execute_cdp_cmd('Network.clearBrowserCookies', {})
        self.open('/auth/login/?' + parse.urlencode({'next': page}))
        self.fill(username=user.name, password=layout.PASSWORD)
        self._leave_by('#loginBtn')
        self._user = user.name

    def open(self, page):
        self.driver.get(layout.HORIZON + page)
        self._wait_until_ready()

    def wait(self, condition, what):
        def attempt():
            try:
                return condition()
            except _NOT_YET:
                return None

        try:
            return users.wait_for(attempt, what)
        except TimeoutError as error:
            error.add_note(self.text('body'))
            raise

    def all(self, selector):
        return self.driver.find_elements(By.CSS_SELECTOR, selector)

    def texts(self, selector):
        """Return the text of each visible match, as the user reads it."""
        return self.driver.execute_script(
            'return [...document.querySelectorAll(arguments[0])]'
            '.filter(each => each.checkVisibility())'
            '.map(each => each.innerText.trim())',
            selector,
        )

    def text(self, selector='#content_body'):
        return '\n'.join(self.texts(selector)).replace('\N{WORD JOINER}', '')

    def see(self, text, within='#content_body'):
        self.wait(lambda: text in self.text(within), f'{text!r} in {within}')

    def field(self, name):
        return self.wait(
            lambda: self.driver.find_element(By.NAME, name), f'field {name}'
        )

    def value(self, name):
        return self.field(name).get_property('value')

    def fill(self, **values):
        for name, value in values.items():
            field = self.field(name)
            if field.tag_name == 'select':
                choices = select.Select(field).options
                next(c for c in choices if c.text.startswith(value)).click()
            else:
                field.clear()
                field.send_keys(value)

    def click(self, selector, text=''):
        def clicked():
            for element in self.all(selector):
                if element.is_displayed() and text in element.text:
                    element.click()
                    return True

        self.wait(clicked, f'{selector} {text} to be clicked')

    def follow(self, text):
        """Go where a link leads."""
        self._leave_by('#content_body a', text)

    def tab(self, name):
        self.click('.nav-tabs a', name)
        self.wait(
            lambda: self.all('.tab-pane.active:not(.tab-loading) > *'), name
        )

    def act(self, label, row=None):
        """Open the dialog of a page's action, or of one in a table's row."""

        def opened():
            scopes = self.all('tbody tr' if row else '#content_body')
            for scope in scopes:
                if (row or '') in scope.text and self._choose(scope, label):
                    return True

        self.wait(opened, f'the action {label}')
        self._wait_for_dialog()

    def submit(self):
        """Send the dialog, and expect it to be accepted."""
        self._leave_by(f'{_DIALOG} [type=submit]')

    def submit_in_vain(self):
        """Send the dialog, and wait until it is shown again."""
        self.driver.execute_script(f'$("{_DIALOG}").addClass("sent")')
        self.click(f'{_DIALOG} [type=submit]')
        self._wait_for_dialog()

    def cancel(self):
        self.click(f'{_DIALOG} .cancel')
        self.wait(lambda: not self.all('.modal-backdrop'), 'the dialog to go')

    def send(self):
        """Send a form that is part of the page."""
        self._leave_by('#content_body form [type=submit]')

    def dialog(self):
        return self.text(_DIALOG)

    def error_beside(self, name):
        return self.text(f'.has-error:has([name="{name}"]) .help-block')

    def actions(self):
        """Return the labels of the dialogs that the page offers."""
        return set(
            self.driver.execute_script(
                'return $("#content_body .ajax-modal").get()'
                '.map(each => each.textContent.trim())'
            )
        )

    def look(self, name):
        """Check that the page has run only its own code, without an error."""
        if SCREENSHOTS:
            self._photograph(pathlib.Path(SCREENSHOTS, f'{name}.png'))
        # A 404 is how a table learns that a row has gone.
        errors = self.driver.get_log('browser')
        assert [each for each in errors if each['source'] != 'network'] == []
        assert not self.driver.execute_script('return window.storm_ran')
        assert not self.all('img[src=x], svg[onload]')
        assert 'evaluated' not in self.driver.page_source

    def _choose(self, scope, label):
        for link in scope.find_elements(By.CSS_SELECTOR, 'a.ajax-modal'):
            if link.get_property('textContent').strip() == label:
                if not link.is_displayed():
                    menu = './ancestor::ul/preceding-sibling::a[1]'
                    link.find_element(By.XPATH, menu).click()
                link.click()
                return True
        return False

    def _wait_for_dialog(self):
        self.wait(
            lambda: (
                self.texts(f'{_DIALOG}:not(.sent)')
                and not self.texts('.modal.loading')
            ),
            'a dialog',
        )

    def _leave_by(self, selector, text=''):
        self.driver.execute_script(
            f'window.storm_left = true; $("{_DIALOG}").addClass("sent")'
        )
        self.click(selector, text)
        self._wait_until_ready()

    def _wait_until_ready(self):
        def ready():
            refused = self.text(f'{_DIALOG}:not(.sent)')
            assert not refused, f'the dialog has come back: {refused}'
            return self.driver.execute_script(
                'return !window.storm_left && window.jQuery?.isReady'
                ' && document.readyState == "complete"'
            )

        self.wait(ready, 'the page')

    def _photograph(self, file):
        file.parent.mkdir(parents=True, exist_ok=True)
        bottom = self.driver.execute_script(
            '$(".messages .alert-success").hide(); scrollTo(0, 0);'
            '$(".modal").scrollTop(0); document.activeElement.blur();'
            'const shown = $(".modal.in .modal-content, #content_body .row");'
            'return Math.max(...shown.get().map('
            '  each => each.getBoundingClientRect().bottom))'
        )
        self._resize(max(int(bottom) + 20, 460))
        time.sleep(0.5)  # Only the picture suffers if a fade is not over.
        self.driver.save_screenshot(file)
        self._resize(_HEIGHT)

    def _resize(self, height):
        self.driver.execute_cdp_cmd(
            'Emulation.setDeviceMetricsOverride',
            {
                'width': _WIDTH,
                'height': height,
                'deviceScaleFactor': 1,
                'mobile': False,
            },
        )
