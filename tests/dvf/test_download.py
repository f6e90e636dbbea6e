import gzip
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from seuil import InputError, dvf
from seuil.dvf.data import download

BODY = gzip.compress(b"id_mutation,date_mutation\n" * 500)
APRIL, OCTOBER = "Tue, 01 Apr 2025 10:00:00 GMT", "Wed, 01 Oct 2025 10:00:00 GMT"


class Etalab(BaseHTTPRequestHandler):
    """Publishes 2023 and 2024. Each request takes the next of the server's `faults`."""

    def do_GET(self):
        server = self.server
        fault = server.faults.pop(0) if server.faults else None
        status = fault if isinstance(fault, int) else 200
        if self.path.split("/")[2] not in ("2023", "2024"):
            status = 404
        elif self.headers["If-Modified-Since"] == server.release:
            status = 304
        server.log.append((self.path, status))
        if fault == "silent":
            time.sleep(0.4)
            return
        body = b"" if status != 200 else b"<html>" if fault == "portal" else server.body
        self.send_response(status)
        self.send_header("Content-Length", len(body))
        self.send_header("Last-Modified", server.release)
        self.end_headers()
        self.wfile.write(body[:20] if fault == "cut" else body)

    def log_message(self, *_):
        pass


@pytest.fixture
def server(monkeypatch, tmp_path):
    monkeypatch.setattr(download, "_WAITS", (0, 0))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with ThreadingHTTPServer(("127.0.0.1", 0), Etalab) as server:
        server.faults, server.log, server.release = [], [], APRIL
        server.body = BODY
        server.url = f"http://127.0.0.1:{server.server_port}/csv/"
        server.fetch = lambda *what, **how: dvf.fetch(*what, tmp_path, base_url=server.url, **how)
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


def test_a_file_comes_for_each_department_and_year(server):
    seen = []
    paths = server.fetch([1, "2a"], "2023-2024", progress=lambda *step: seen.append(step))
    assert [p.name for p in paths] == [
        f"{d}-{y}.csv.gz" for d in ("01", "2A") for y in (2023, 2024)
    ]
    assert all(path.read_bytes() == BODY for path in paths)
    assert server.log[-1] == ("/csv/2024/departements/2A.csv.gz", 200)
    assert seen[-1] == ("2A-2024.csv.gz", len(BODY), len(BODY))


def test_a_file_is_downloaded_again_only_when_reissued_or_spoilt(server):
    server.fetch("44", 2024)
    server.fetch("44", 2024)
    server.release = OCTOBER
    (path,) = server.fetch("44", 2024)
    path.write_bytes(BODY[:20])
    server.fetch("44", 2024)
    assert [status for _, status in server.log] == [200, 304, 200, 200]
    assert path.read_bytes() == BODY


def test_a_reissue_that_lacks_the_first_months_does_not_replace_the_whole_year(server):
    def reissue(release, *months):
        rows = "".join(f"1,2023-{month:02}-05,Vente\n" for month in months)
        server.body, server.release = gzip.compress(rows.encode()), release
        return server.fetch("44", 2023)[0].read_bytes() == server.body

    assert reissue(APRIL, 1)
    assert reissue(OCTOBER, 1, 7)
    assert not reissue("Wed, 01 Apr 2026 10:00:00 GMT", 7)
    assert b"2023-01" in gzip.decompress(server.fetch("44", 2023)[0].read_bytes())
    assert server.log[-1][1] == 304


def test_a_file_that_is_no_longer_published_counts_only_if_whole(server, tmp_path):
    (tmp_path / "44-2019.csv.gz").write_bytes(BODY)
    assert server.fetch("44", 2019) == [tmp_path / "44-2019.csv.gz"]
    (tmp_path / "44-2019.csv.gz").write_bytes(BODY[:20])
    with pytest.raises(InputError, match=r"Not published.*check --base-url"):
        server.fetch("44", 2019)


def test_a_release_date_that_is_no_date_does_no_harm(server):
    server.release = "yesterday"
    assert server.fetch("44", 2024)[0].read_bytes() == BODY


def test_an_address_that_is_none_is_not_retried(tmp_path):
    with pytest.raises(InputError, match="is not a web address"):
        dvf.fetch("44", 2024, tmp_path, base_url="http://127.0.0.1:port")


@pytest.mark.parametrize("fault", [503, 429, "cut", "portal", "silent"])
def test_a_passing_fault_is_retried(server, fault):
    server.faults = [fault]
    assert server.fetch("44", 2024, timeout=0.3)[0].read_bytes() == BODY


@pytest.mark.parametrize("fault", [500, "cut", "portal"])
def test_a_lasting_fault_leaves_no_partial_file(server, tmp_path, fault):
    server.faults = [fault] * 3
    with pytest.raises(InputError, match="after 3 attempts"):
        server.fetch("44", 2024)
    assert not list(tmp_path.iterdir())


def test_a_refusal_is_not_retried(server):
    server.faults = [403]
    with pytest.raises(InputError, match="answers 403"):
        server.fetch("44", 2024)


def test_unpublished_years_are_named_after_the_others_are_in(server, tmp_path):
    with pytest.raises(InputError, match="Not published: 2022 for 44, 2025 for 44"):
        server.fetch("44", "2022-2025")
    assert len(list(tmp_path.iterdir())) == 2


@pytest.mark.parametrize(
    ("department", "years", "message"),
    [
        ("67", 2024, r"does not cover département 67 \(Bas-Rhin\)"),
        ("976", 2024, "Mayotte"),
        ("20", 2024, "2A or 2B"),
        ("44/x", 2024, "not a département"),
        ("44", "2024-2021", "does not name years"),
    ],
)
def test_what_cannot_exist_is_refused_before_any_request(server, department, years, message):
    with pytest.raises(InputError, match=message):
        server.fetch(["44", department], years)
    assert not server.log


def test_the_command_prints_the_files(server, run_cli, tmp_path):
    where = "--output", tmp_path / "new", "--base-url", server.url
    done = run_cli("dvf", "fetch", "44", "--years", "2024", *where)
    assert (done.status, done.out) == (0, f"{tmp_path / 'new' / '44-2024.csv.gz'}\n")
    assert run_cli("dvf", "fetch", "44", "--years", "2014", *where).status == 2
