from contextlib import closing

import pytest

from tests.support.browser import Tab, chromium


@pytest.fixture(scope="module")
def browser():
    with chromium() as running:
        yield running


@pytest.fixture
def tab(browser):
    with closing(Tab(browser)) as opened:
        yield opened
