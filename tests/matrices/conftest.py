import pytest

from srcdiff.matrices import cores


@pytest.fixture(autouse=True)
def detours(request):
    """A slower way gives the same numbers, so a fault in a quicker one would otherwise not show."""
    seen = []
    cores.OBSERVERS.append(seen.append)
    yield seen
    cores.OBSERVERS.pop()
    assert not seen or "expects_detours" in request.fixturenames, seen


@pytest.fixture
def expects_detours(detours):
    return detours
