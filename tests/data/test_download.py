"""Downloads from a server on loopback."""

import gzip
import hashlib
import io
import json
import re
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np
import pytest

from hubspoke.cli.main import main
from hubspoke.data.downloads.download_sources import DATA_SETS, Remote
from hubspoke.studies.presets import paper_preset

PHOTO = np.random.default_rng(0).bytes(3_000_000)


def zipped(files):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return content.getvalue()


ARCHIVE = zipped({"photos/a.jpg": PHOTO, "photos/.DS_Store": b"", "__MACOSX/photos/a.jpg": b""})


class Handler(BaseHTTPRequestHandler):
    def do_HEAD(self):
        content, start = self.server.files.get(self.path), 0
        if content is None:
            return self.send_error(404)
        tag = hashlib.md5(content).hexdigest()
        if self.headers["Range"] and self.headers["If-Range"] == tag:
            start = int(self.headers["Range"].removeprefix("bytes=").rstrip("-"))
        self.send_response(206 if start else 200)
        self.send_header("ETag", tag)
        self.send_header("Content-Length", len(content) - start)
        self.end_headers()
        return content[start : self.server.stops_at]

    def do_GET(self):
        body = self.do_HEAD() or b""
        self.server.sent += len(body)
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@pytest.fixture
def server(monkeypatch):
    """Serves the data set "tiny". The real ones are out of reach of these tests."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), Handler) as served:
        served.files, served.stops_at, served.sent = {"/a.zip": ARCHIVE, "/b.json": b"{}"}, None, 0
        served.url = f"http://127.0.0.1:{served.server_port}"
        served.remotes = [
            Remote(f"{served.url}/a.zip", ".", hashlib.sha256(ARCHIVE).hexdigest()),
            Remote(f"{served.url}/b.json", "sets"),
        ]
        monkeypatch.setattr("hubspoke.data.downloads.download.DATA_SETS", {"tiny": served.remotes})
        threading.Thread(target=served.serve_forever, args=(0.01,), daemon=True).start()
        yield served
        served.shutdown()


@pytest.fixture
def download(server, tmp_path, capsys):
    def run(*flags):
        status = main(["download", "tiny", "--data", str(tmp_path / "data"), *flags])
        return status, capsys.readouterr().err

    return run


def test_the_size_comes_first_and_what_is_there_is_not_fetched_again(download, server, tmp_path):
    status, log = download()
    assert (status, log.splitlines()[0].partition(".0 MB")[0]) == (0, "2 files to fetch: 3")
    assert "a.zip, MB" in log
    (tmp_path / "data/photos/a.jpg").unlink()
    assert download()[0] == 0
    assert (tmp_path / "data/photos/a.jpg").read_bytes() == PHOTO
    assert (tmp_path / "data/sets/b.json").read_text() == "{}"
    assert server.sent == len(ARCHIVE) + 2


def test_an_archives_litter_is_neither_unpacked_nor_missed(download, tmp_path):
    download()
    assert [path.name for path in (tmp_path / "data/photos").iterdir()] == ["a.jpg"]
    assert not (tmp_path / "data/__MACOSX").exists()
    # An older receipt lists the litter too.
    (tmp_path / "data/downloads/a.zip.unpacked").write_text("photos/a.jpg\nphotos/.DS_Store")
    (tmp_path / "data/downloads/a.zip").unlink()
    assert download()[1].startswith("0 files to fetch")


def test_a_broken_transfer_goes_on_from_where_it_stopped(download, server, tmp_path):
    server.stops_at = 1_500_000
    assert download()[0] == 2
    server.stops_at = None
    assert download()[0] == 0
    assert (tmp_path / "data/photos/a.jpg").read_bytes() == PHOTO
    assert server.sent == len(ARCHIVE) + 2


def test_a_file_that_changed_since_it_was_begun_is_fetched_whole(download, server, tmp_path):
    server.files["/b.json"], server.stops_at = b'{"first": 1}', 5
    download()
    server.files["/b.json"], server.stops_at = b'{"other": 2}', None
    assert download()[0] == 0
    assert (tmp_path / "data/sets/b.json").read_text() == '{"other": 2}'


@pytest.mark.parametrize(
    ("served", "cause"),
    [(None, "404"), (b"\n<!DOCTYPE html>", "a web page"), (zipped({"b": b""}), "SHA-256")],
    ids=["missing", "web page", "another file"],  # An archive's bytes hold the time of day.
)
def test_a_wrong_file_says_what_to_fetch_by_hand_and_the_others_still_come(
    download, server, tmp_path, served, cause
):
    server.files["/a.zip"], place = served, tmp_path / "data/downloads/a.zip"
    status, log = download()
    assert (status, cause in log) == (2, True)
    assert f"Fetch a.zip by hand, put it at {place}" in log
    assert sorted(path.name for path in (tmp_path / "data").iterdir()) == ["downloads", "sets"]
    place.write_bytes(ARCHIVE)
    assert download()[0] == 0
    assert (tmp_path / "data/photos/a.jpg").exists()


def test_the_user_can_give_another_url(download, server):
    server.files["/mirror"] = server.files.pop("/a.zip")
    assert "Did you mean a.zip?" in download("--url", f"a.zp={server.url}/mirror")[1]
    assert download("--url", f"a.zip={server.url}/mirror")[0] == 0


@pytest.mark.parametrize("name", ["../outside", "{}/outside"])
def test_nothing_is_unpacked_outside_the_folder(download, server, tmp_path, name):
    server.files["/a.zip"] = zipped({"inside": b"", name.format(tmp_path): b""})
    server.remotes[0] = server.remotes[0]._replace(sha256=None)
    status, log = download()
    assert (status, "nothing of it was unpacked" in log) == (2, True)
    assert not [*tmp_path.rglob("outside"), *tmp_path.rglob("inside")]


def test_the_paper_preset_looks_where_the_plain_files_are_put(tmp_path):
    plain = [remote for remote in DATA_SETS["paper"] if not remote.name.endswith(".zip")]
    assert len(plain) == 5
    assert all(f"{tmp_path}/{r.folder}/{r.name}" in paper_preset(tmp_path) for r in plain)


def test_a_set_on_the_hub_comes_at_its_pinned_revision_or_says_why_not(
    tmp_path, monkeypatch, capsys
):
    def snapshot_download(name, *, repo_type, revision, local_dir):
        if "ARO" in name:
            raise OSError("404 Client Error\nand more")
        local_dir.mkdir()
        (local_dir / "asked").write_text(f"{repo_type} {name} {revision}")

    monkeypatch.setattr("huggingface_hub.snapshot_download", snapshot_download)
    assert main(["download", "bivlc", "--data", str(tmp_path)]) == 0
    assert re.fullmatch(
        "dataset imirandam/BiVLC [0-9a-f]{40}", (tmp_path / "bivlc/asked").read_text()
    )
    assert main(["download", "aro", "--data", str(tmp_path)]) == 2
    assert "(404 Client Error). Run this again" in capsys.readouterr().err


def test_a_gated_set_says_how_to_get_it(tmp_path, capsys):
    assert main(["download", "winoground", "--data", str(tmp_path)]) == 2
    assert "hf download facebook/winoground" in capsys.readouterr().err


@pytest.mark.parametrize(("name", "whole"), [("c.jsonl.gz", "gzip"), ("c.json", "json")])
def test_a_file_that_is_cut_on_the_server_is_refused(download, server, name, whole):
    content = json.dumps(list(range(999))).encode()
    content = gzip.compress(content) if whole == "gzip" else content
    server.remotes[:] = [server.remotes[1]._replace(url=f"{server.url}/{name}")]
    server.files[f"/{name}"] = content[:-20]
    status, log = download()
    assert (status, "is cut short" in log) == (2, True)
    server.files[f"/{name}"] = content
    assert download()[0] == 0
