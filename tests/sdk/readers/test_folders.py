"""Folders with links that lead nowhere."""

import os
from pathlib import Path

import pytest

from lungsdk.readers.folders import ImageFiles, is_stray
from support.common import code
from support.dicoms import dicom, save


@pytest.mark.parametrize("target", ["b", "../closed/inner", "gone", "x" * 300])
def test_a_bad_link_gets_a_reason_and_hides_nothing(model, chest, tmp_path, target):
    for name in ("a.dcm", "c.dcm", "d/e.dcm"):
        save(dicom(chest), tmp_path / "films" / name)
    (tmp_path / "closed").mkdir(mode=0)
    (tmp_path / "films/b").symlink_to(target)
    (tmp_path / "films/d/up").symlink_to("..")
    files = list(ImageFiles([os.fspath(tmp_path / "films")], is_stray))
    assert [Path(file).name for file in files] == ["a.dcm", "b", "c.dcm", "e.dcm"]
    assert code(model.predict(files[1])) in ("unreadable_file", "file_not_found")
