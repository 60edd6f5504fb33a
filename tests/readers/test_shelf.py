"""How an index file finds the files that it refers to."""

import gzip
import zipfile

import pytest

from expkit.readers.shelf import Shelf
from expkit.readers.sources import Walk


def opened(tmp_path, stored, given):
    files = {"log/index.info": b"index", stored: gzip.compress(b"data") if stored.endswith(".gz") else b"data"}
    with zipfile.ZipFile(tmp_path / "all.zip", "w") as archive:
        for name, data in files.items():
            archive.writestr(name, data)
            (tmp_path / "top" / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / "top" / name).write_bytes(data)
    shelf = Shelf(Walk([tmp_path / given], None, hashes=False))
    return shelf, shelf.take(next(file for file in shelf if file.name.endswith("index.info")))


@pytest.mark.parametrize("given", ["top", "all.zip", "top/log/index.info"])
@pytest.mark.parametrize("stored", ["log/sub/a.dat", "log/SUB/A.Dat", "log/sub/a.dat.gz", "log/a.dat"])
def test_beside_finds_a_file_in_any_case_packed_or_flattened(tmp_path, stored, given):
    shelf, index = opened(tmp_path, stored, given)
    found = shelf.beside(index, "sub/a.dat")
    assert found.data == b"data"
    assert shelf.beside(index, "Sub\\A.DAT") is found
    assert list(shelf) == []


@pytest.mark.parametrize("given", ["top", "all.zip", "top/log/index.info"])
def test_beside_stays_in_the_folder_of_the_index(tmp_path, given):
    shelf, index = opened(tmp_path, "a.dat", given)
    for path in ["../a.dat", "..\\a.dat", "x/../../a.dat", str(tmp_path / "top/a.dat"), "C:\\a.dat", "a.dat", "", "\0"]:
        assert shelf.beside(index, path) is None
