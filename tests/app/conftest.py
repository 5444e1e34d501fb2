import pytest

from tests.support.rest import connect
from tests.support.server import running_server


@pytest.fixture(scope="session")
def rest_server():
    with running_server() as server:
        yield server


@pytest.fixture
def api(rest_server):
    with connect(rest_server) as api:
        yield api
