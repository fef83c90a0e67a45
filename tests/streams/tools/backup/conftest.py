from contextlib import closing
from dataclasses import replace

import pytest

from tests.support.workers import Cluster


@pytest.fixture
def target(settings, tmp_path):
    with closing(Cluster(replace(settings, prefix=f"{settings.prefix}-new"), tmp_path)) as cluster:
        yield cluster
