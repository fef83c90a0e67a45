import pytest

from tests.support.redis import RedisServer


@pytest.fixture
def redis(tmp_path):
    with RedisServer(tmp_path) as server:
        yield server
