"""Folders, globs, archives and their limits."""

import bz2
import gzip
import io
import lzma
import tarfile
import zipfile

import pytest

import expkit as ek
from expkit.readers import sources

FRONT = b"1 4\n4 1\n\n2 3\n"
README = b"These are the results of 2 solvers.\nSee page 12 of the paper, or write to us.\n"


def zipped(members):
    with zipfile.ZipFile(content := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    return content.getvalue()


def tarred(members, links=()):
    with tarfile.open(fileobj=(content := io.BytesIO()), mode="w") as archive:
        for name, data in members.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(data)
            archive.addfile(entry, io.BytesIO(data))
        for name, target in links:
            entry = tarfile.TarInfo(name)
            entry.type, entry.linkname = tarfile.SYMTYPE, str(target)
            archive.addfile(entry)
    return content.getvalue()


@pytest.mark.parametrize("module", [gzip, lzma, bz2])
def test_compression_is_told_by_content(write, module):
    assert len(ek.read_fronts(write(module.compress(FRONT), "GA.txt"))) == 3
    with pytest.raises(ek.InputError, match=r"GA\.txt cannot be unpacked"):
        ek.read_fronts(write(module.compress(FRONT)[:-6], "GA.txt"))


@pytest.mark.parametrize("pack", [zipped, tarred, lambda members: gzip.compress(tarred(members))])
def test_folders_inside_archives_are_searched(write, pack):
    members = {
        "r/deep/SA.dat.gz": gzip.compress(FRONT),
        "r/deep/GA.dat": FRONT,
        "__MACOSX/._GA.dat": b"\0",
        "r/README": README,
    }
    with pytest.warns(ek.InputWarning, match=r"Passed over 1 file.*README"):
        assert ek.read_fronts(write(pack(members), "study"))["algorithm"].unique().tolist() == ["GA", "SA"]


def test_an_archive_with_nothing_to_read_lists_its_files_and_the_formats(write):
    with pytest.raises(ek.InputError, match=r"'a.zip/docs/README' and 'a.zip/empty \(empty\)'.*Accepted are: tables"):
        ek.read_fronts(write(zipped({"docs/README": README, "empty": b""}), "a.zip"))


def test_a_tar_cut_between_members_is_refused(write):
    with pytest.raises(ek.InputError, match="incomplete"):
        ek.read_fronts(write(tarred({"a": FRONT, "b": FRONT})[:1024], "a.tar"))


def test_folders_and_globs_give_each_file_once_in_natural_order(write, tmp_path):
    paths = [write(FRONT, f"runs [1]/alg{number}.dat") for number in (10, 2)]
    write(b"\0", "runs [1]/.DS_Store")
    for given in ([tmp_path], [f"{tmp_path}/**/*.dat"], [paths[1], paths[0].parent], [paths[::-1]]):
        assert ek.read_fronts(*given)["algorithm"].tolist() == ["alg2"] * 3 + ["alg10"] * 3


@pytest.mark.parametrize(
    ("given", "message"), [((), "nothing to read"), (("no*.csv",), "No file or folder"), ((3,), "not int")]
)
def test_missing_sources(given, message):
    with pytest.raises(ek.InputError, match=message):
        ek.read_runs(*given)


def test_archives_write_nothing_and_follow_no_link(write, tmp_path):
    outside = write(b"7 7\n", "outside.dat")
    members = {"../escape.dat": FRONT, str(tmp_path / "absolute.dat"): FRONT}
    archives = write(zipped(members), "in/a.zip"), write(tarred(members, [("link.dat", outside)]), "in/b.tar")
    before = set(tmp_path.rglob("*"))
    for archive in archives:
        assert sorted(ek.read_fronts(archive)["algorithm"].unique()) == ["absolute", "escape"]
    assert set(tmp_path.rglob("*")) == before


def test_a_file_over_the_limit_is_refused_unread(tmp_path, monkeypatch):
    with (path := tmp_path / "huge.csv").open("wb") as file:
        file.truncate(sources.MAX_BYTES + 1)
    monkeypatch.delattr(type(path).__mro__[1], "read_bytes")
    with pytest.raises(ek.InputError, match=r"huge\.csv.*over the limit of 1 GiB"):
        ek.read_runs(path)


@pytest.mark.parametrize("pack", [gzip.compress, lzma.compress, bz2.compress, lambda data: zipped({"a": data})])
def test_unpacked_bytes_are_limited(write, monkeypatch, pack):
    monkeypatch.setattr(sources, "MAX_UNPACKED_BYTES", 2**20)
    with pytest.raises(ek.InputError, match="unpacks to more than 1 MiB"):
        ek.read_fronts(write(pack(FRONT * 100_000)))


@pytest.mark.parametrize("pack", [zipped, tarred])
def test_archive_members_are_limited(write, monkeypatch, pack):
    monkeypatch.setattr(sources, "MAX_FILES", 10)
    with pytest.raises(ek.InputError, match="more than 10 files and archive members"):
        ek.read_fronts(write(pack({str(i): FRONT for i in range(11)})))


def test_nesting_is_limited(write):
    data = FRONT
    for _ in range(sources.MAX_NESTING + 1):
        data = zipped({"inner": data})
    with pytest.raises(ek.InputError, match="levels deep"):
        ek.read_fronts(write(data))


def opened(tmp_path, stored, given):
    files = {"log/index.info": b"index", stored: gzip.compress(b"data") if stored.endswith(".gz") else b"data"}
    with zipfile.ZipFile(tmp_path / "all.zip", "w") as archive:
        for name, data in files.items():
            archive.writestr(name, data)
            (tmp_path / "top" / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / "top" / name).write_bytes(data)
    file_set = sources.FileSet(sources.Walk([tmp_path / given], None, hashes=False))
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
