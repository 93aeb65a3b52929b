"""What an S3 server refuses is reported with its own reason. The server here is a mock on loopback."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

import pytest

import acgl
from acgl import cli
from tests.scale import servers

FILE = "c/centralities/v1/" + "0" * 32 + ".parquet"
LISTING = (
    f"<ListBucketResult><Name>lab</Name><KeyCount>1</KeyCount><Contents><Key>{FILE}</Key><Size>9</Size>"
    "<LastModified>2020-01-01T00:00:00.000Z</LastModified></Contents></ListBucketResult>"
)


@pytest.fixture
def refuse(monkeypatch):
    """Return a function that starts a server which gives one answer to everything, or to all but listings."""
    started = []

    def start(status, code, message, lists=False):
        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                is_listing = lists and parse_qs(urlsplit(self.path).query).get("prefix") == ["c/centralities/v1/"]
                error = f"<Error><Code>{code}</Code><Message>{message}</Message></Error>"
                is_allowed = lists and "list-type" in self.path
                body = (LISTING if is_listing else "<ListBucketResult/>" if is_allowed else error).encode()
                self.send_response(200 if is_allowed else status)
                self.send_header("Content-Length", str(len(body)))
                self.end_headers()
                self.wfile.write(b"" if self.command == "HEAD" else body)

            def do_PUT(self):
                self.rfile.read(int(self.headers.get("Content-Length", 0)))
                self.do_GET()

            do_HEAD = do_GET

            def log_message(self, *_):
                pass

        started.append(server := ThreadingHTTPServer(("127.0.0.1", 0), Handler))
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        for name, value in servers.client_environment(f"http://127.0.0.1:{server.server_port}").items():
            monkeypatch.setenv(name, value)

    yield start
    for server in started:
        server.shutdown()
        server.server_close()


@pytest.mark.parametrize(
    ("status", "code", "message"),
    [
        (400, "AuthorizationHeaderMalformed", "the region 'us-east-1' is wrong; expecting 'eu-west-1'"),
        (400, "IllegalLocationConstraintException", "This bucket lies in another region"),
        (403, "AccessDenied", "No policy allows s3:ListBucket"),
        (301, "PermanentRedirect", "Address this bucket at its own endpoint"),
        (403, "AccountProblem", "This account is suspended"),
    ],
)
def test_a_refused_bucket_gives_the_servers_reason_and_no_credential(refuse, status, code, message):
    other_key = "AKIA" + "X" * 16
    refuse(status, code, f"{message} (for {servers.KEY}, {servers.SECRET} or {other_key})")
    with pytest.raises(acgl.AcglError) as refused:
        acgl.precompute("demo", cache="s3://lab/c")
    assert message in str(refused.value)
    assert not any(word in str(refused.value) for word in (servers.KEY, servers.SECRET, other_key, "unknown"))


def test_a_file_that_may_not_be_read_is_not_called_damaged(refuse, capsys):
    refuse(403, "AccessDenied", "No policy allows it", lists=True)
    with pytest.raises(acgl.AcglError, match=r"could not be read \(access denied"):
        cli.cache("verify", cache="s3://lab/c")
    assert acgl.precompute("demo", measures="degree", cache="s3://lab/c").reused == 0
    notes = capsys.readouterr().err
    assert "Cannot read files of the cache s3://lab/c/centralities/v1 (access denied" in notes
    assert "damaged" not in notes
