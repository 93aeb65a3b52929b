import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from acgl.data.formats import downloads as names
from acgl.data.read import read_graphs
from acgl.errors import AcglError
from acgl.runtime.paths import cache_folder
from tests.data.samples import ogb_folder, tu_folder, write, zipped


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.asked.append(self.path)
        if self.path not in self.server.files:
            return self.send_error(404)
        content = self.server.files[self.path]
        self.send_response(200)
        self.send_header("Content-Length", str(len(content) + self.server.withheld))
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *_):
        pass


@pytest.fixture(autouse=True)
def server(monkeypatch):
    """Every download of this file's tests goes to a local server."""
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.files, server.asked, server.withheld = {}, [], 0
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setattr(names, "TU_URL", f"http://127.0.0.1:{server.server_port}/tu")
        monkeypatch.setattr(names, "OGB_URL", f"http://127.0.0.1:{server.server_port}/ogb")
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


@pytest.mark.parametrize(
    ("name", "url", "make"),
    [("MUTAG", "/tu/MUTAG.zip", tu_folder), ("ogbg-mollipo", "/ogb/lipophilicity.zip", ogb_folder)],
)
def test_a_name_is_downloaded_once(server, tmp_path, name, url, make):
    server.files[url] = zipped(make(tmp_path / "made"), tmp_path / "made.zip").read_bytes()
    assert read_graphs(name).name == read_graphs(name.lower()).name == name
    assert server.asked == [url]


@pytest.mark.parametrize(("content", "withheld"), [(None, 0), (b"<html>Sign in</html>", 0), (b"PK\3\4half", 500)])
def test_a_failed_download_keeps_nothing_and_says_where_the_file_goes(server, content, withheld):
    server.files, server.withheld = {"/tu/NCI1.zip": content} if content else {}, withheld
    with pytest.raises(AcglError, match="Could not download") as error:
        read_graphs("NCI1")
    assert str(cache_folder() / "downloads" / "NCI1.zip") in str(error.value)
    assert not list((cache_folder() / "downloads").iterdir())


def test_the_data_folder_comes_before_any_download(server, tmp_path, monkeypatch):
    data = tmp_path / "data"
    monkeypatch.setenv("ACGL_DATA", str(data))
    tu_folder(data / "PROTEINS" / "raw")
    zipped(tu_folder(tmp_path / "made"), data / "our-own.zip")
    zipped(ogb_folder(tmp_path / "other"), data / "hiv.zip")
    ogb_folder(data / "ogbg_molbace")
    assert [len(read_graphs(name)) for name in ["PROTEINS", "our-own", "ogbg-molhiv", "ogbg-molbace"]] == [2, 2, 3, 3]
    assert not server.asked


@pytest.mark.parametrize(
    ("typed", "hint"),
    [
        ("mydata", "my_data"),
        ("MUTGA", "MUTAG"),
        ("MUTAG.zip", "no file"),
        ("./MUTAG", "no file"),
        ("a/b", "no file"),
        ("", "no file"),
    ],
)
def test_a_mistyped_path_or_name_is_never_downloaded(server, tmp_path, typed, hint):
    write(tmp_path / "my_data" / "edges.csv", "source,target\n1,2\n")
    with pytest.raises(AcglError, match=hint):
        read_graphs(typed)
    assert not server.asked


def test_a_folder_that_merely_shares_a_benchmarks_name_does_not_hide_it(tmp_path, monkeypatch):
    monkeypatch.setenv("ACGL_DATA", str(tu_folder(tmp_path / "data" / "MUTAG").parent))
    write(tmp_path / "MUTAG" / "predictions.csv", "graph_id,prediction\n1,1\n")
    write(tmp_path / "demo" / "predictions.csv", "graph_id,prediction\n1,1\n")
    assert (len(read_graphs("MUTAG")), len(read_graphs("demo"))) == (2, 300)
