import pytest


@pytest.fixture(autouse=True)
def _show_logs(request):
    """pytest shows them only if the test fails."""
    stack = request.getfixturevalue("stack") if "stack" in request.fixturenames else None
    yield
    if stack:
        print(stack.logs())
