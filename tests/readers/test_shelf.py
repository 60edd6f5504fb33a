"""How an index file finds the files that it refers to."""

import gzip
import zipfile

import pytest

from expkit.readers.sources import FileSet, Walk


def opened(tmp_path, stored, given):
    files = {"log/index.info": b"index", stored: gzip.compress(b"data") if stored.endswith(".gz") else b"data"}
    with zipfile.ZipFile(tmp_path / "all.zip", "w") as archive:
        for name, data in files.items():
            archive.writestr(name, data)
            (tmp_path / "top" / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / "top" / name).write_bytes(data)
    file_set = FileSet(Walk([tmp_path / given], None, hashes=False))
    return file_set, file_set.take(next(file for file in file_set if file.name.endswith("index.info")))


@pytest.mark.parametrize("given", ["top", "all.zip", "top/log/index.info"])
@pytest.mark.parametrize("stored", ["log/sub/a.dat", "log/SUB/A.Dat", "log/sub/a.dat.gz", "log/a.dat"])
def test_beside_finds_a_file_in_any_case_packed_or_flattened(tmp_path, stored, given):
    file_set, index = opened(tmp_path, stored, given)
    found = file_set.beside(index, "sub/a.dat")
    assert found.data == b"data"
    assert file_set.beside(index, "Sub\\A.DAT") is found
    assert list(file_set) == []


@pytest.mark.parametrize("given", ["top", "all.zip", "top/log/index.info"])
def test_beside_stays_in_the_folder_of_the_index(tmp_path, given):
    file_set, index = opened(tmp_path, "a.dat", given)
    for path in ["../a.dat", "..\\a.dat", "x/../../a.dat", str(tmp_path / "top/a.dat"), "C:\\a.dat", "a.dat", "", "\0"]:
        assert file_set.beside(index, path) is None
