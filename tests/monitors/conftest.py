import pytest

pytest.register_assert_rewrite("tests.monitors.support")

from tests.monitors.support import FakeJudge  # noqa: E402


@pytest.fixture
def judge():
    server = FakeJudge()
    yield server
    server.stop()
