"""Against a server on this machine, with the real frames."""

import threading
import zipfile
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from sd_seg_training.data import Dataset, download
from support.commands import sd_seg_train


@pytest.fixture
def server(tmp_path, monkeypatch):
    """Serves `tmp_path/served`, and gives the flags that point at it."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    (tmp_path / "served").mkdir()
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path / "served")
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as http:
        threading.Thread(target=http.serve_forever, args=[0.01]).start()
        url = f"http://127.0.0.1:{http.server_port}"
        yield ("download", "-o", tmp_path / "camvid", "--url", f"{url}/a.zip", "--lists-url", url)
        http.shutdown()


def publish(folder, frames, lists, monkeypatch):
    with zipfile.ZipFile(folder / "a.zip", "w") as archive:
        archive.writestr("repository/README.md", "not wanted")
        archive.writestr("repository/CamVid/train/../../../../escaped.png", "not wanted")
        for path in frames.glob("*/*.png"):
            archive.write(path, f"repository/CamVid/{path.relative_to(frames)}")
    (folder / download.AUTHORS_SPLIT).mkdir()
    for split, name in lists.items():
        (folder / f"{split}.lst").write_text(f"{split}/{name}.png {split}_labels/{name}_L.png\n")
        (folder / download.AUTHORS_SPLIT / f"{split}.txt").write_text(f"{name}.png\n")
    monkeypatch.setattr(download, "LISTS_DIGEST", download.digest(folder.glob("*/*.txt")))


def test_camvid_arrives_checked_and_is_not_fetched_twice(
    capsys, camvid, server, tmp_path, monkeypatch
):
    lists = {"train": "Seq05VD_f00000", "val": "0001TP_006690", "test": "0001TP_006720"}
    publish(tmp_path / "served", camvid, lists, monkeypatch)
    assert "is now in" in sd_seg_train(capsys, *server).out
    assert [len(pairs) for pairs in Dataset(tmp_path / "camvid").pairs.values()] == [367, 101, 233]
    listed = Dataset(tmp_path / "camvid", splits=tmp_path / "camvid/authors_split").pairs
    assert {split: pair.name for split, (pair,) in listed.items()} == lists
    assert sorted(path.name for path in tmp_path.iterdir()) == ["camvid", "served"]

    (tmp_path / "served/a.zip").unlink()
    assert "is already in" in sd_seg_train(capsys, *server).out
    (tmp_path / "camvid/trainannot/0001TP_006690.png").write_text("mine")
    assert "holds something else" in sd_seg_train(capsys, *server).err


@pytest.mark.parametrize(
    ("keep", "cause"), [(None, "not what was published"), (999, "cut short"), (0, "404")]
)
def test_nothing_is_kept_of_a_bad_download(
    capsys, toy_data, server, tmp_path, monkeypatch, keep, cause
):
    publish(tmp_path / "served", toy_data, {"train": 1, "val": 2, "test": 3}, monkeypatch)
    archive = tmp_path / "served/a.zip"
    archive.unlink() if keep == 0 else archive.write_bytes(archive.read_bytes()[:keep])
    outcome = sd_seg_train(capsys, *server)
    assert outcome.status == 2 and cause in outcome.err.splitlines()[-1]
    assert [path.name for path in tmp_path.iterdir()] == ["served"]
