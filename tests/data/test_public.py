import hashlib

import datasets
import pytest
from servers import serve

from safemanifold_hf.data import public
from safemanifold_hf.data.public import PublicData

NAME = "paradetox/paradetox.tsv"
ROWS = "".join(f"source {n}\tone {n}\t{'two' if n % 3 else ''}\t\n" for n in range(1500))
DATA = ("toxic\tneutral1\tneutral2\tneutral3\n" + ROWS).encode()


@pytest.fixture
def folder(tmp_path, monkeypatch):
    (tmp_path / "paradetox").mkdir()
    (tmp_path / NAME).write_bytes(DATA)
    monkeypatch.setitem(public.UPSTREAM[NAME], "sha256", hashlib.sha256(DATA).hexdigest())
    return tmp_path


def test_paradetox_sets_aside_400_and_400_sources_with_several_rewrites(folder):
    train, tune, test = (PublicData(folder).paradetox(split) for split in ("train", "tune", "test"))
    assert (len(train), len(tune), len(test)) == (700, 400, 400)
    assert len({*train["source"], *tune["source"], *test["source"]}) == 1500
    assert {len(references) for part in (tune, test) for references in part["references"]} == {2}


def test_a_file_is_downloaded_from_upstream_and_then_needs_no_network(folder, monkeypatch):
    monkeypatch.setattr(datasets.config, "DOWNLOADED_DATASETS_PATH", folder / "downloads")
    with serve(lambda path, body: (200, DATA, {"Content-Type": "text/plain"})) as url:
        monkeypatch.setitem(public.UPSTREAM[NAME], "url", f"{url}/{NAME}")
        assert PublicData().locate(NAME).read_bytes() == DATA
    assert PublicData().locate(NAME).read_bytes() == DATA


def test_a_changed_or_missing_file_is_refused(folder):
    (folder / NAME).write_bytes(DATA + b"extra\trow\n")
    with pytest.raises(ValueError, match="differs from the published file"):
        PublicData(folder).paradetox("test")
    with pytest.raises(FileNotFoundError, match=r"original-test\.tsv"):
        PublicData(folder).appdia("test")
