"""Define the fixtures that all tests share."""

import pytest
from typeset import typeset_page


@pytest.fixture(scope="session", autouse=True)
def isolated_cache_directory(tmp_path_factory):
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setenv("BROADSHEET_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session")
def front_page():
    """The image of a three-column page, whose text is `factories.FRONT_PAGE_TEXT`."""
    return typeset_page()


@pytest.fixture(scope="session")
def small_page():
    """The image of a two-column page with one short article and no masthead."""
    body = (
        "A strong wind from the west kept the fishing boats in port for three days last week, and tore the roof "
        "from a shed on the north quay. Nobody was hurt."
    )
    return typeset_page({"GALE ON THE COAST": body}, 2, None)
