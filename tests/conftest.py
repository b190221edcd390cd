import jax
import pytest
from hypothesis import settings

from tests import browsers

# A silent broadcast is how a loss comes out wrong.
jax.config.update("jax_numpy_rank_promotion", "raise")

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture
def float64():
    with jax.enable_x64(True):
        yield


@pytest.fixture(autouse=True, scope="session")
def _own_cache_folder(tmp_path_factory):
    """The command keeps compiled programs in the user's cache folder; tests get their own."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session", params=["chromium", "firefox"])
def browser(request):
    """Each browser in turn. A test of one alone: `parametrize("browser", [...], indirect=True)`."""
    started = browsers.start(request.param)
    yield started
    started.driver.quit()
