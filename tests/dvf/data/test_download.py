import gzip
import hashlib
import json
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from seuil import InputError, dvf
from seuil.dvf.data import catalogue
from seuil.dvf.data.cache import fetched_files, sales_folder

CATALOGUE = "/api/1/datasets/5cc1b94a634f4165e96436c1/"
HEADER = "id_mutation,date_mutation,adresse_nom_voie,code_departement,valeur_fonciere"
YEAR, FIRST_HALF, SECOND_HALF = range(1, 13), range(1, 7), range(7, 13)


def rows(year, months, departments=("01", "2A", "44"), price=1, each=2):
    """The street's comma must not shift the columns, and its "44" is no département."""
    return [
        f"{year}-{month},{year}-{month:02}-05,{street},{department},{price}"
        for month in months
        for department in departments
        for street in ['"RUE A,44,B"', "RUE DE L ÉTÉ"][:each]
    ]


def lines(path):
    return gzip.decompress(path.read_bytes()).decode().splitlines()


class Site(BaseHTTPRequestHandler):
    """The catalogue, and files behind a redirection. Each file takes the next of the `faults`."""

    def do_GET(self):
        server, name = self.server, self.path.rpartition("/")[2]
        if self.path == CATALOGUE:
            return self.answer(*server.catalogue())
        if self.path.startswith("/moved/"):
            return self.answer(302, b"", Location=f"/static/{name}")
        if name not in server.files:
            return self.answer(404, b"")
        server.downloads.append(name)
        body, fault = server.files[name], server.faults.pop(0) if server.faults else None
        if fault == "silent":
            return time.sleep(0.3)
        if isinstance(fault, int):
            return self.answer(fault, b"")
        return self.answer(200, b"<html>" if fault == "portal" else body, cut=fault == "cut")

    def answer(self, status, body, cut=False, **headers):
        self.send_response(status)
        for header in (headers | {"Content-Length": len(body)}).items():
            self.send_header(*header)
        self.end_headers()
        self.wfile.write(body[:20] if cut else body)

    def log_message(self, *_):
        pass


class Server(ThreadingHTTPServer):
    def __init__(self, folder):
        super().__init__(("127.0.0.1", 0), Site)
        self.url, self.folder = f"http://127.0.0.1:{self.server_port}", folder
        self.faults, self.downloads, self.said, self.checksums = [], [], [], True
        self.publish({"2023": rows(2023, YEAR), "2024": rows(2024, YEAR)})

    def publish(self, files, header=HEADER):
        self.files = {
            f"full-{name}.csv.gz": gzip.compress("\n".join([header, *body]).encode(), mtime=0)
            for name, body in files.items()
        }

    def catalogue(self):
        resources = [
            {"url": f"{self.url}/moved/{name}", "last_modified": "2025-04-20"}
            | {"checksum": {"type": "sha1", "value": sha1} if self.checksums else None}
            for name, body in (self.files | {"dvf.csv.gz": b""}).items()
            for sha1 in [hashlib.sha1(body).hexdigest()]
        ]
        return 200, json.dumps({"resources": [{"url": f"{self.url}/faq"}, *resources]}).encode()

    def fetch(self, *what, **how):
        self.said.clear()
        return dvf.fetch(*what, self.folder, base_url=self.url, notify=self.said.append, **how)


@pytest.fixture
def server(monkeypatch, tmp_path):
    monkeypatch.setattr(catalogue, "_WAITS", (0, 0))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with Server(tmp_path) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


def test_each_national_file_comes_once_and_is_cut_by_department(server, tmp_path):
    seen = []
    paths = server.fetch([1, "2a", 44], "2023-2024", progress=lambda *step: seen.append(step))
    wanted = [(code, year) for code in ("01", "2A", "44") for year in (2023, 2024)]
    assert paths == sorted(tmp_path.iterdir())
    for path, (code, year) in zip(paths, wanted, strict=True):
        assert path.name == f"{code}-{year}.csv.gz"
        assert lines(path) == [HEADER, *rows(year, YEAR, [code])]
    assert (server.downloads, server.said) == (list(server.files), [])
    assert seen[-1] == ("full-2024.csv.gz", *[len(server.files["full-2024.csv.gz"])] * 2)


def test_a_file_is_made_again_only_when_reissued_or_spoilt(server):
    server.fetch("44", 2024)
    server.fetch("44", 2024)
    assert (len(server.downloads), server.said) == (1, [])
    server.publish({"2024": rows(2024, YEAR, price=2)})
    (path,) = server.fetch("44", 2024)
    assert server.said == ["44-2024.csv.gz is updated from a new release."]
    path.write_bytes(path.read_bytes()[:-20])
    server.fetch("44", 2024)
    assert len(server.downloads) == 3
    assert lines(path)[1:] == rows(2024, YEAR, ["44"], price=2)


def test_a_half_year_is_named_until_the_whole_replaces_it(server):
    server.publish({"2025-s1": rows(2025, FIRST_HALF)})
    for _ in range(2):
        server.fetch("44", 2025)
        assert ["Only half of 2025 is published, January to June" in m for m in server.said] == [1]
    server.publish({"2025-s1": rows(2025, FIRST_HALF), "2025": rows(2025, YEAR)})
    assert lines(server.fetch("44", 2025)[0])[1:] == rows(2025, YEAR, ["44"])
    assert server.said == ["44-2025.csv.gz is updated from a new release."]


@pytest.mark.parametrize("together", [True, False])
def test_two_halves_make_a_year(server, together):
    first, second = {"2025-s1": rows(2025, FIRST_HALF)}, {"2025-s2": rows(2025, SECOND_HALF)}
    for release in [second | first] if together else [first, second]:
        server.publish(release)
        (path,) = server.fetch("44", 2025)
    assert lines(path) == [HEADER, *rows(2025, YEAR, ["44"])]
    assert "Only half" not in str(server.said)


@pytest.mark.parametrize(
    ("release", "why"),
    [
        ({"2023-s2": rows(2023, SECOND_HALF)}, "holds only July to December"),
        ({"2024": rows(2024, YEAR)}, "does not hold that year"),
        ({"2023": rows(2023, range(3, 13))}, "lacks its sales of 2023-01 to 2023-02"),
        ({"2023": rows(2023, YEAR, ["01"])}, "lacks its sales of 2023-01 to 2023-12"),
        ({"2023": rows(2023, YEAR, each=1)}, "has 12 rows where it has 24"),
    ],
)
def test_a_poorer_release_leaves_the_held_file_as_it_is(server, release, why):
    held = server.fetch("44", 2023)[0].read_bytes()
    server.publish(release)
    assert server.fetch("44", 2023)[0].read_bytes() == held
    (message,) = server.said
    assert message.startswith("44-2023.csv.gz is kept")
    assert why in message


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        ((404, b""), "catalogue is not at .* 404"),
        ((410, b""), "catalogue is not at .* 410"),
        ((503, b""), "after 3 attempts: the server answers 503"),
        ((200, b"<html>"), "is not DVF's catalogue"),
        ((200, b'{"resources": {"href": "/v2"}}'), "is not DVF's catalogue"),
        ((200, b'{"resources": [{"url": "/2024.parquet"}]}'), "has changed: it lists no file"),
        ((200, b'{"resources": [{"url": "/a/full-2024-s1.csv.gz"}]}'), "which is not there"),
    ],
)
def test_a_catalogue_that_is_gone_or_changed_is_not_taken_for_a_missing_year(
    server, answer, message
):
    held = (path := server.fetch("44", 2024)[0]).read_bytes()
    server.catalogue = lambda: answer
    with pytest.raises(InputError, match=message):
        server.fetch(["44", "01"], 2024)
    assert path.read_bytes() == held


def test_a_file_whose_columns_changed_is_named(server, tmp_path):
    server.publish({"2024": rows(2024, YEAR)}, HEADER.replace("code_departement", "dep"))
    with pytest.raises(InputError, match='no column "code_departement"'):
        server.fetch("44", 2024)
    assert not list(tmp_path.iterdir())


def test_without_a_checksum_the_user_is_told_and_a_wrong_file_is_still_refused(server):
    server.checksums, server.faults = False, ["portal"]
    with pytest.raises(InputError, match="Not a gzipped file"):
        server.fetch("44", 2024)
    server.fetch("44", 2024)
    assert ["no SHA-1" in message for message in server.said] == [True]


@pytest.mark.parametrize("address", ["http://127.0.0.1:port", "127.0.0.1"])
def test_an_address_that_is_none_is_not_retried(tmp_path, address):
    with pytest.raises(InputError, match="is not a web address"):
        dvf.fetch("44", 2024, tmp_path, base_url=address)


@pytest.mark.parametrize("fault", [503, 429, "cut", "portal", "silent"])
def test_a_passing_fault_is_retried(server, fault):
    server.faults = [fault]
    (path,) = server.fetch("44", 2024, timeout=0.25 if fault == "silent" else 30)
    assert lines(path)[1:] == rows(2024, YEAR, ["44"])


@pytest.mark.parametrize(
    ("fault", "message"),
    [(500, "3 attempts.*500"), ("cut", "3 attempts"), ("portal", "SHA-1"), (403, "^Cannot.*403")],
)
def test_a_lasting_fault_leaves_no_partial_file(server, tmp_path, fault, message):
    server.faults = [fault] * 3
    with pytest.raises(InputError, match=message):
        server.fetch("44", 2024)
    assert not list(tmp_path.iterdir())
    assert len(server.downloads) == (1 if fault == 403 else 3)


def test_what_is_not_published_is_named_after_the_rest_is_in(server, tmp_path):
    with pytest.raises(InputError, match=r"2024 for 49, 2025 for 44, 2025 for 49\..* 2023, 2024"):
        server.fetch([44, 49], "2024-2025")
    assert [path.name for path in tmp_path.iterdir()] == ["44-2024.csv.gz"]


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
def test_what_cannot_exist_is_refused_before_any_download(server, department, years, message):
    with pytest.raises(InputError, match=message):
        server.fetch(["44", department], years)
    assert not server.downloads


def test_the_command_prints_the_files_and_its_notices(server, run_cli, tmp_path):
    server.publish({"2025-s1": rows(2025, FIRST_HALF)})
    where = "--output", tmp_path / "new", "--base-url", server.url
    done = run_cli("dvf", "fetch", "44", "--years", "2025", *where)
    assert (done.status, done.out) == (0, f"{tmp_path / 'new' / '44-2025.csv.gz'}\n")
    assert "Only half of 2025" in done.err
    assert run_cli("dvf", "fetch", "44", "--years", "2014", *where).status == 2


def test_by_default_every_published_year_goes_to_the_cache_folder(server, run_cli):
    done = run_cli("dvf", "fetch", "44", "--base-url", server.url)
    paths = [sales_folder() / f"44-{year}.csv.gz" for year in (2023, 2024)]
    assert (done.status, fetched_files()) == (0, {"44": paths})
