import pytest

from fleetpulse.schemas.settings import Settings
from tests.support.actions import T0
from tests.support.api import get, holding
from tests.support.stages import Driver


@pytest.mark.parametrize(
    ("path", "error"),
    [
        ("/v1/tenants/acme?agent=a", "no parameter 'agent'"),
        ("/v1/tenants/acme/agents/a?tenant=other", "no parameter 'tenant'"),
        ("/v1/agent?tennant=acme&agent=a", "did you mean 'tenant'"),
        ("/v1/agent?tenant=&agent=a", "tenant is empty"),
        ("/v1/agent?agent=a&agent=b", "more than once"),
    ],
)
def test_a_slip_in_the_parameters_forgets_nobody(path, error):
    status, answer = get(holding(Driver(Settings(), T0)), path, "DELETE")
    assert status == 400 and error in answer["error"]
