"""`data get` when it gets nothing. Every connection ends at a server of the test's own.

Only the published files have the published sums, so the binary's own unit tests cover a download that succeeds.
"""

import contextlib
import threading
from collections.abc import Iterator
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from users import User


@contextlib.contextmanager
def server(user: User, status: int, body: bytes = b"") -> Iterator[tuple[str, list[str]]]:
    """Answers every request alike, and is the user's proxy for https. Gives its URL and the requests' first lines."""
    heard = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            heard.append(f"{self.command} {self.path}")
            self.send_response(status)
            self.send_header("content-length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def do_CONNECT(self) -> None:
            self.do_GET()

    with HTTPServer(("127.0.0.1", 0), Handler) as listening:
        url = f"http://127.0.0.1:{listening.server_port}"
        user.env = {name: value for name, value in user.env.items() if not name.lower().endswith("_proxy")}
        user.env["https_proxy"] = url
        threading.Thread(target=listening.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield url, heard
        finally:
            listening.shutdown()


def failure(user: User, *arguments: str) -> str:
    done = user.run("data", "get", *arguments)
    assert done.returncode == 1 and not user.stored(), done.stderr
    return done.stderr


@pytest.mark.parametrize(
    ("name", "file"),
    [
        ("fashion-mnist", "t10k-labels-idx1-ubyte.gz"),
        ("CIFAR10", "https://www.cs.toronto.edu/~kriz/cifar-10-binary.tar.gz"),
        ("cifar-100", "https://www.cs.toronto.edu/~kriz/cifar-100-binary.tar.gz"),
        ("imagenette", "https://s3.amazonaws.com/fast-ai-imageclas/imagenette2-160.tgz"),
    ],
)
def test_behind_a_closed_proxy_it_says_which_file_to_bring(user: User, name: str, file: str) -> None:
    with server(user, 403) as (url, heard):
        message = failure(user, name, "--mirror", "https://mirror.invalid/sets")
    assert heard == ["CONNECT mirror.invalid:443"]
    assert f"through the proxy {url.removeprefix('http://')}" in message
    assert file in message and "by hand" in message and "--mirror FOLDER" in message


@pytest.mark.parametrize(
    ("status", "body", "words"),
    [
        (200, b"other bytes", "should be c32a1d4ab5d03f1284b67883e8d87530"),
        (200, b"\n<!doctype html>", "It is a web page"),
        (404, b"", "404 Not Found"),
    ],
)
def test_a_mirror_that_has_something_else_leaves_nothing(user: User, status: int, body: bytes, words: str) -> None:
    with server(user, status, body) as (url, heard):
        assert words in failure(user, "cifar-10", "--mirror", f"{url}/sets/")
    assert heard == ["GET /sets/cifar-10-binary.tar.gz"]


def test_a_wrong_name_or_mirror_is_refused_before_any_request(user: User) -> None:
    with server(user, 500) as (_, heard):
        assert "fashion-mnist, cifar-10, cifar-100, imagenette" in user.refusal("data", "get", "svhn")
        assert "built in" in user.refusal("data", "get", "MNIST")
        assert "http or https" in user.refusal("data", "get", "cifar-10", "--mirror", "ftp://127.0.0.1/")
    assert not heard and not user.stored()
