import pytest
from support import BACKENDS


@pytest.fixture(params=BACKENDS)
def backend(request):
    return request.param
