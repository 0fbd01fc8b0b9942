"""The C library gives Python's answers, and installs as a package that needs no Python."""

import json
import os
import re
import shutil
import subprocess

import numpy as np
import pytest
from PIL import Image, ImageFilter, ImageOps
from sklearn.ensemble import RandomForestClassifier

import lungsdk
from lungsdk.datasets.cubes import read_cubes
from lungsdk.readers.ct import read_volume
from lungsdk.readers.film import read_film
from lungsdk.tasks.ct.evaluation import MARGIN
from lungsdk_compile import compile_model, compile_run
from support import drawn, staging
from support.clib import NativeModel
from support.common import ENGINES, RG1, ROOT, edit_manifest, read_labelled_films, run
from support.dicoms import dicom

pytestmark = pytest.mark.native
BUILD = ROOT / "build/both"
LIBRARY = BUILD / "lib/liblungsdk.so"
TOLERANCES = {"box": 1, "size_mm": 0.1, "diameter_mm": 0.1, "centre_mm": 0.1, "mean_hu": 1, "volume_mm3": 0.5}


@pytest.fixture(params=ENGINES)
def both(request):
    return lambda bundle: (
        NativeModel(LIBRARY, bundle, runtime=request.param, precision="fp32"),
        lungsdk.load(bundle, runtime=request.param, precision="fp32"),
    )


def assert_same(ours, theirs, key=""):
    if isinstance(theirs, lungsdk.Result):
        theirs = theirs.to_dict() | {"input": None, "source": None, "skipped_files": 0}
    if isinstance(theirs, dict):
        assert list(ours) == list(theirs)
        for name, value in theirs.items():
            assert_same(ours[name], value, name)
    elif isinstance(theirs, list):
        for one, other in zip(ours, theirs, strict=True):
            assert_same(one, other, key)
    else:
        assert ours == pytest.approx(theirs, abs=TOLERANCES.get(key, 0) + 1e-3), key


def test_100_real_films_and_their_refusals(both, shared):
    native, python = both("cxr-nodule")
    films = [read_film(each.path).pixels for each in read_labelled_films(shared / "nih-cxr")[::15][:100]]
    blurred = np.asarray(Image.fromarray(films[1]).filter(ImageFilter.GaussianBlur(8)))
    wrong = [np.hstack(films[:2]), blurred, films[2][:, :250], films[3][:100, :100], np.zeros((300, 300), "u1")]
    wrong.append(np.random.default_rng(0).normal(films[1], 30).astype(np.float32))
    results = [python.predict(film) for film in films + wrong]
    for film, expected in zip(films + wrong, results, strict=True):
        assert_same(native.film(film), expected)
    assert sum(bool(each.flagged) for each in results) > 10
    assert len({each.reason.code for each in results[100:]}) == 6


@pytest.mark.parametrize("kind", ["u1", "i1", "u2", "i2", "f4"])
def test_pixel_types_strides_borders_polarity_and_windows(both, chest, kind):
    native, python = both("cxr-nodule")
    rng = np.random.default_rng(list(kind.encode()))
    stored = np.pad(4095 - chest, ((60, 3), (0, 90)), constant_values=4095) + rng.integers(16, size=(914, 891))
    stored = (stored // (17 if kind[1] == "1" else 1) - (120 if kind[0] == "i" else 0)).astype(kind)
    padded = np.pad(stored, ((0, 0), (1, 6)))[:, 1:-6]
    centre, width = 2 * stored.mean().round() - 7.0, 1.6 * np.ptp(stored.astype(int)) // 1
    for number, function in enumerate(["LINEAR", "LINEAR_EXACT", "SIGMOID"]):
        luts = {"RescaleSlope": 2, "RescaleIntercept": -7, "WindowCenter": centre, "WindowWidth": width}
        dataset = dicom(
            stored.astype("i2") if kind == "f4" else stored,
            PhotometricInterpretation="MONOCHROME1",
            VOILUTFunction=function,
            **luts,
        )
        window = {"window_centre": centre, "window_width": width, "window_function": number}
        result = native.film(padded, polarity=1, rescale_slope=2, rescale_intercept=-7, **window)
        assert result["flagged"]
        assert_same(result, python.predict(dataset))


@pytest.mark.parametrize("scene", staging.SCENES)
def test_scenes(both, chest, scene):
    native, python = both("cxr-nodule")
    film, rng = Image.fromarray((chest >> 4).astype(np.uint8)).resize((512, 512)), np.random.default_rng(1)
    for shown in (film, staging.with_glare(film, (350, 130), 0.05, rng), film.rotate(90), ImageOps.invert(film)):
        picture = staging.SCENES[scene](shown, rng).picture
        if isinstance(picture, np.ndarray):
            assert_same(native.film(picture), python.predict(picture))
            continue
        picture.PixelSpacing, picture.PatientOrientation = [0.6, 0.7], ["L", "F"]
        pixels, header = picture.pixel_array, {"row_spacing_mm": 0.6, "column_spacing_mm": 0.7, "side_at_right": 1}
        if "ShutterShape" in picture:  # the host's job
            pixels = pixels * read_film(picture).read_acquisition().opening
        header["values"] = int("PresentationIntentType" in picture)
        window = {"window_centre": picture.get("WindowCenter", 0), "window_width": picture.get("WindowWidth", 0)}
        assert_same(native.film(pixels, **header, **window), python.predict(picture))


def test_a_bundle_without_a_locator(both, bundle, chest):
    edit_manifest(bundle, lambda manifest: manifest.update(locator=None))
    native, python = both(bundle)
    for film in (chest, 4095 - chest, chest.T.copy()):
        assert_same(native.film(film), python.predict(film))


def test_the_real_series(both, lidc_series):
    native, python = both("ct-nodule")
    volume = read_volume(lidc_series)
    hu = volume.block(slice(None)).astype(np.int16)
    nodules = [(72.0, 77.3, -191.1), (23.7, -47.6, -172.5), (-47.2, -29.9, -169.2), (73.8, 74.1, -213.6)]
    others = np.random.default_rng(0).uniform((-110, -60, -300), (110, 80, -100), (12, 3))
    for point in [*nodules, *others, (0, 0, 500)]:
        assert_same(native.nodule(hu, volume.affine, point, volume.thickness), python.predict(volume, at=point))
    for wrong in (hu + 4000, np.where(hu < -1500, hu, hu + 1024), hu - 1024, hu.clip(-160, 240)):
        expected = python.predict(lungsdk.Volume.from_voxels(wrong, volume.affine), at=nodules[0])
        assert expected.reason.code == "not_hounsfield"
        assert_same(native.nodule(wrong, volume.affine, nodules[0]), expected)


def test_real_nodules_turned_tilted_and_enlarged(both, shared):
    native, python = both("ct-nodule")
    rng, codes = np.random.default_rng(0), set()
    for cube in read_cubes(shared / "lidc-cubes", ["val"])[::6]:
        steps = (np.linalg.qr(rng.normal(size=(3, 3)))[0] + rng.normal(0, 0.05, (3, 3))) * rng.choice(
            [0.8, 1, 2, 3.3, 6]
        )
        margin = rng.choice([0, MARGIN])
        hu, affine = np.pad(cube.hu, margin, "edge"), np.column_stack([steps, rng.normal(0, 50, 3)])
        point = affine @ [*[15.5 + margin] * 3, 1]
        expected = python.predict(lungsdk.Volume.from_affine(hu.shape, affine, hu.__getitem__), at=point)
        ours = native.nodule(hu, affine, point)
        if expected.status == "ok":  # large volumes differ in float32's last places
            assert ours["findings"][0]["volume_mm3"] == pytest.approx(
                expected.findings[0].volume_mm3, rel=1e-3, abs=0.2
            )
            ours["findings"][0]["volume_mm3"] = expected.findings[0].volume_mm3
        assert_same(ours, expected)
        codes.add(expected.reason and expected.reason.code)
    assert codes >= {None, "thick_slices"}


def test_feature_vectors(both, tmp_path):
    x = np.random.default_rng(0).normal(size=(90, 5)).astype("f4")
    y = np.array(list("abc"))[x[:, :3].argmax(1)]
    compile_model(RandomForestClassifier(10).fit(x, y), tmp_path, calibration=x[:40], validation=(x[40:], y[40:]))
    native, python = both(tmp_path)
    for row in x[:10]:
        assert_same(native.features(row), python.predict(row))
    assert native.features([np.nan] * 5)["reason"]["code"] == "invalid_input"
    with pytest.raises(RuntimeError, match="feature_count"):
        native.features([1, 2])


def test_a_clinical_row_is_a_feature_vector_and_other_host_steps_are_named(both, tmp_path, cli):
    drawn.draw_clinical(tmp_path)
    cli("train", "clinical", "--data", tmp_path, "--out", tmp_path / "run", "--folds", "1")
    native, python = both(compile_run(tmp_path / "run", tmp_path / "bundle").path)
    for row in ([61, 3, 2, 30], [610, 3, 2, 30]):
        assert_same(native.features(row), python.predict(row))
    edit_manifest(tmp_path / "bundle", lambda manifest: manifest["host"].update(step="Radiomics"))
    with pytest.raises(RuntimeError, match="clinical needs the host step Radiomics"):
        NativeModel(LIBRARY, tmp_path / "bundle")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda manifest: manifest.update(format_version=3), "Upgrade"),
        (lambda manifest: manifest["files"].update({"../x": "0"}), "own folder"),
        (lambda manifest: manifest.pop("artifacts"), "damaged"),
        (lambda manifest: manifest["inputs"][0].update(shape=[1, 9, 9]), "wrong size"),
        (
            lambda manifest: [each["known_answer"]["outputs"].update(score=[2]) for each in manifest["artifacts"]],
            "known",
        ),
    ],
)
def test_bundles_that_are_sealed_but_wrong(bundle, change, message):
    edit_manifest(bundle, change)
    with pytest.raises(RuntimeError, match=message):
        NativeModel(LIBRARY, bundle)


def test_auto_picks_what_python_does_and_the_cache_is_optional(chest, tmp_path):
    expected = lungsdk.load().predict(chest)
    (tmp_path / "file").touch()
    for cache in ("cache", "cache", "file/cache"):
        result = NativeModel(LIBRARY, "cxr-nodule", threads=1, cache_folder=tmp_path / cache).film(chest)
        assert (result["runtime"], result["precision"]) == (expected.runtime, "int8")
        assert result["score"] == pytest.approx(expected.score, abs=0.02)
    assert list((tmp_path / "cache").rglob("*.blob"))


def test_another_project_uses_the_installed_package(tmp_path, chest):
    run("cmake", "--install", BUILD, "--prefix", tmp_path / "first")
    prefix = (tmp_path / "first").rename(tmp_path / "moved")
    exported = run("nm", "-D", "--defined-only", "--format=just-symbols", prefix / "lib/liblungsdk.so.0").split()
    assert set(exported) == set(
        re.findall(r"LUNGSDK_API [^(]*(lungsdk_\w+)\(", (prefix / "include/lungsdk.h").read_text())
    )

    project = shutil.copytree(ROOT / "runtimes/native/examples", tmp_path / "project")
    run("cmake", "-S", project, "-B", tmp_path / "build", f"-DCMAKE_PREFIX_PATH={prefix}")
    run("cmake", "--build", tmp_path / "build")
    trace = ["strace", "-f", "-e", "trace=openat,socket,execve", "-o", tmp_path / "trace"]
    result = json.loads(run(*trace, tmp_path / "build/dicom_film", RG1, env={"PATH": os.environ["PATH"]}))
    assert result["score"] == pytest.approx(lungsdk.load().predict(RG1).score, abs=0.04)
    calls = (tmp_path / "trace").read_text()
    assert f"{prefix}/lib/../share/lungsdk/models" in calls
    assert not re.search(r"libpython|AF_INET|O_CREAT", calls)

    flags = run("pkg-config", "--cflags", "--libs", prefix / "lib/pkgconfig/lungsdk.pc").split()
    run(
        "cc",
        "-std=c99",
        "-pedantic-errors",
        project / "raw_film.c",
        *flags,
        f"-Wl,-rpath,{prefix}/lib",
        "-o",
        tmp_path / "raw",
    )
    chest.tofile(tmp_path / "film.raw")
    assert run(tmp_path / "raw", tmp_path / "film.raw", "801", "851").startswith("FLAGGED")


@pytest.mark.parametrize("runtime", ENGINES)
def test_no_engine_prints_or_opens_a_network_socket(runtime, tmp_path):
    trace = ["strace", "-f", "-e", "trace=socket,mkdir", "-o", tmp_path / "trace"]
    environment = {"PATH": os.environ["PATH"], "HOME": str(tmp_path)}
    done = subprocess.run(
        [*trace, BUILD / "bin/stress", runtime, "8"], env=environment, capture_output=True, check=True
    )
    assert (done.stderr, len(done.stdout.splitlines())) == (b"", 1)
    assert not re.search("AF_INET|mkdir", (tmp_path / "trace").read_text())
