import pytest

from support.dicoms import save
from support.phantoms import drawn_film
from support.web import served


@pytest.fixture
def site(tmp_path, film_worker):
    with served(tmp_path / "out", film_worker) as site:
        yield site


@pytest.fixture
def film(release):
    def film(number, flagged=True, **elements):
        return save(drawn_film(release, number, flagged, **elements), release / f"in/{number}.dcm")

    return film
