import io
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from crashlake.lake.errors import CrashlakeError
from crashlake.sources.download import download

with zipfile.ZipFile(_archive := io.BytesIO(), "w") as _zip:
    _zip.writestr("accident.csv", "CASENUM\n1\n")
ZIP = _archive.getvalue()


@pytest.fixture
def serve(monkeypatch):
    """A loopback server that gives the listed answers in turn, and then the last one again and again."""
    monkeypatch.setattr("time.sleep", lambda seconds: None)
    answers, asked = [], []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            status, body, length = answers.pop(0) if len(answers) > 1 else answers[0]
            self.send_response(status)
            if length:
                self.send_header("Content-Length", str(length))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_):
            pass

    server = HTTPServer(("127.0.0.1", 0), Handler)
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()

    def start(*given):
        answers.extend(given)
        return f"http://127.0.0.1:{server.server_port}", asked

    yield start
    server.shutdown()
    server.server_close()


def test_retries_until_the_file_is_whole_and_does_not_fetch_it_twice(serve, tmp_path):
    mirror, asked = serve(
        (503, b"", None), (200, ZIP[:40], len(ZIP)), (200, ZIP[:40], None), (200, ZIP, len(ZIP))
    )
    for _ in range(2):
        [path] = download("crss", [2020], tmp_path, mirror)
    assert path.read_bytes() == ZIP
    assert asked == ["/nhtsa/downloads/CRSS/2020/CRSS2020CSV.zip"] * 4


def test_fetches_every_sms_input_file(serve, tmp_path):
    mirror, _ = serve((200, b"DOT_NUMBER\n1\n", None))
    names = [path.name.split("_")[0] for path in download("sms", [], tmp_path, mirror)]
    assert names == ["Inspection", "Violation", "Crash", "Census"]


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        ((404, b"", None), "status 404"),
        ((200, b"<html>Down for maintenance</html>\n", None), "HTML page"),
        ((200, b"DOT_NUMBER,INSP_TOTAL\n1,", None), "cut off"),
    ],
)
def test_a_failed_download_names_its_cause_and_leaves_no_file(serve, tmp_path, answer, cause):
    with pytest.raises(CrashlakeError, match=cause):
        list(download("sms", [], tmp_path, serve(answer)[0]))
    assert not [path for path in tmp_path.rglob("*") if path.is_file()]
