import shutil

import pytest

from tests.vault.seaweed import Seaweed

EARLY_SEAWEED = pytest.StashKey[Seaweed]()


@pytest.fixture(scope="package", autouse=True)
def _seaweed_warms_up_during_other_tests(request, tmp_path_factory):
    if shutil.which("weed") and any("warm_s3" in item.fixturenames for item in request.session.items):
        server = request.config.stash[EARLY_SEAWEED] = Seaweed(tmp_path_factory.mktemp("seaweed"))
        server.launch()
        yield
        del request.config.stash[EARLY_SEAWEED]
        server.kill()
    else:
        yield
