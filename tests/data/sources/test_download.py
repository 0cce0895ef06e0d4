import gzip
import ssl
import subprocess
import threading
import zlib
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest
from reading import chunks_of, columns_of

from dlcli import InputError, cache
from dlcli.data.sources import download

CSV = b"x,y\n1,2\n3,4\n"
COLUMNS = {"x": ["1", "3"], "y": ["2", "4"]}


def answer(body=CSV, status="200 OK", *headers, length=None):
    sized = [] if length is False else [f"Content-Length: {length or len(body)}"]
    return "\r\n".join([f"HTTP/1.1 {status}", "Connection: close", *sized, *headers, "", ""]).encode() + body


def chunked(body):
    return answer(body, "200 OK", "Transfer-Encoding: chunked", length=False)


class Scripted(BaseHTTPRequestHandler):
    """Gives the server's answers in turn, and repeats the last."""

    def do_GET(self):
        self.server.asked.append(self.path)
        self.wfile.write(self.server.answers.pop(0) if self.server.answers[1:] else self.server.answers[0])

    do_CONNECT = do_GET


@pytest.fixture(scope="module")
def certificate(tmp_path_factory):
    path = tmp_path_factory.mktemp("tls") / "localhost.pem"
    key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:prime256v1", "-nodes", "-keyout", path.with_suffix(".key")]
    subject = ["-subj", "/CN=localhost", "-addext", "subjectAltName=DNS:localhost"]
    subprocess.run(["openssl", "req", "-x509", *key, "-out", path, *subject], check=True, capture_output=True)
    return path


@pytest.fixture(autouse=True)
def own_cache(monkeypatch):
    monkeypatch.setenv("DLCLI_CACHE", str(Path("cache").absolute()))


@pytest.fixture
def serve(certificate, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
    monkeypatch.setenv("no_proxy", "localhost")
    monkeypatch.setattr(download, "RETRY", download.RETRY.new(backoff_factor=0))
    servers = []

    def start(*answers, tls=True):
        server = HTTPServer(("127.0.0.1", 0), Scripted)
        server.answers = list(answers)
        server.asked = []
        server.url = f"https://localhost:{server.server_port}/t.csv"
        if tls:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(certificate, certificate.with_suffix(".key"))
            server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        servers.append(server)
        return server

    yield start
    for server in servers:
        server.shutdown()
        server.server_close()


FAULTS = {
    "503": answer(b"", "503 Busy"),
    "cut": answer(CSV[:8], length=len(CSV)),
    "cut chunks": chunked(b"8\r\n" + CSV[:8] + b"\r\n"),
    "empty": answer(b""),
    "no answer": b"",
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_is_retried_and_never_cached(serve, fault):
    server = serve(FAULTS[fault])
    with pytest.raises(InputError, match="Cannot download"):
        chunks_of(server.url)
    assert not list(cache.folder().iterdir())
    server.answers = [FAULTS[fault], answer()]
    assert columns_of(server.url) == COLUMNS


@pytest.mark.parametrize(
    "whole",
    [
        answer(),
        chunked(b"c\r\n" + CSV + b"\r\n0\r\n\r\n"),
        answer(gzip.compress(CSV), "200 OK", "Content-Encoding: gzip"),
        answer(gzip.compress(gzip.compress(CSV)), "200 OK", "Content-Encoding: gzip"),
        answer(zlib.compress(CSV), "200 OK", "Content-Encoding: deflate"),
    ],
    ids=["plain", "chunked", "gzip", "gzip twice", "deflate"],
)
def test_a_whole_download_is_fetched_once(serve, whole):
    server = serve(whole)
    assert columns_of(server.url) == columns_of(server.url) == COLUMNS
    assert len(server.asked) == 1


def test_a_download_of_unknown_length_only_stands_in_for_a_failed_one(serve):
    server = serve(answer(CSV[:8], length=False), answer(length=False), FAULTS["503"])
    chunks_of(server.url)
    assert columns_of(server.url) == columns_of(server.url) == COLUMNS


def test_what_cannot_be_read_is_fetched_again(serve):
    server = serve(answer(gzip.compress(CSV)[:-9]), answer())
    with pytest.raises(InputError, match=f"{server.url}: the file is cut short"):
        chunks_of(server.url)
    assert columns_of(server.url) == COLUMNS


def test_an_empty_entry_is_fetched_again(serve):
    server = serve(answer())
    download.fetch(server.url).write_bytes(b"")
    assert columns_of(server.url) == COLUMNS


def test_an_address_may_hold_letters_and_spaces(serve):
    server = serve(answer(b"", "302 Found", "Location: /größe 2.csv"), answer())
    assert columns_of(server.url.replace("t.csv", "données 1%25.csv?q=é")) == COLUMNS
    assert server.asked == ["/donn%C3%A9es%201%25.csv?q=%C3%A9", "/gr%C3%B6%C3%9Fe%202.csv"]


def test_a_download_that_cannot_be_trusted_is_refused(serve, monkeypatch):
    plain = serve(answer(), tls=False)
    for refusal, words in {
        answer(b"", "404 Not Found"): "404 Not Found",
        answer(b"<html>", "200 OK", "Content-Type: text/html; charset=utf-8"): "web page",
        answer(b"", "302 Found", f"Location: {plain.url.replace('https', 'http')}"): "not https",
        answer(b"", "302 Found", "Location: /t.csv"): "too many redirects",
    }.items():
        with pytest.raises(InputError, match=words):
            chunks_of(serve(refusal).url)
    assert not plain.asked
    monkeypatch.delenv("SSL_CERT_FILE")
    with pytest.raises(InputError, match="certificate"):
        chunks_of(serve(answer()).url)


def test_the_proxy_is_asked_unless_the_host_is_exempt(serve, monkeypatch):
    server, proxy = serve(answer()), serve(answer(b"", "403 Forbidden"), tls=False)
    monkeypatch.setenv("https_proxy", f"http://127.0.0.1:{proxy.server_port}")
    assert columns_of(server.url) == COLUMNS and not proxy.asked
    monkeypatch.setenv("no_proxy", "")
    with pytest.raises(InputError, match="403"):
        chunks_of(f"{server.url}?again")
    assert proxy.asked[0] == f"localhost:{server.server_port}"


def test_a_download_is_read_after_its_server_has_gone(serve):
    server = serve(answer())
    assert columns_of(server.url) == COLUMNS
    server.shutdown()
    server.server_close()
    assert columns_of(server.url) == COLUMNS
