import shutil
import tarfile

import pytest

import lungsdk
from lungsdk.cli import main
from support.common import RG1, ROOT, SHARED
from support.dicoms import shown_pixels


@pytest.fixture(scope="session")
def model():
    return lungsdk.load(precision="fp32")


@pytest.fixture(scope="session")
def ct_model():
    return lungsdk.load("ct-nodule")


@pytest.fixture(scope="session")
def chest():
    """A real chest film as 12-bit pixels with bones white, of an odd size."""
    return shown_pixels(RG1, (801, 851))


@pytest.fixture(scope="session")
def shared():
    if not SHARED.is_dir():
        pytest.skip("the real data sets are not beside this checkout")
    return SHARED


@pytest.fixture(scope="session")
def lidc_series(shared, tmp_path_factory):
    folder = tmp_path_factory.mktemp("lidc")
    with tarfile.open(shared / "lidc-series/LIDC-IDRI-0003.tar.bz2") as archive:
        archive.extractall(folder, filter="data")
    return folder / "LIDC-IDRI-0003"


@pytest.fixture
def bundle(model, tmp_path):
    """A copy of the shipped X-ray bundle, to damage."""
    return shutil.copytree(model.path, tmp_path / "bundle")


@pytest.fixture
def release(tmp_path):
    """What 0.4.0 stored. See fixtures/README.md."""
    shutil.unpack_archive(ROOT / "tests/fixtures/release-0.4.0.zip", tmp_path)
    return tmp_path


@pytest.fixture
def cli(capsys):
    def call(*arguments):
        return (main([str(argument) for argument in arguments]), *capsys.readouterr())

    return call


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium") or pytest.skip("needs Chromium")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture(scope="module")
def film_worker(tmp_path_factory):
    """The tiny detector of the fixtures, in a worker process."""
    from support.node import start_worker

    folder = tmp_path_factory.mktemp("release")
    shutil.unpack_archive(ROOT / "tests/fixtures/release-0.4.0.zip", folder)
    with start_worker(folder / "bundles/film") as worker:
        yield worker
