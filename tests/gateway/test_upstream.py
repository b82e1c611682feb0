"""Addresses, certificates and proxies. Every request goes to a server of the test's own."""

import socket
import threading
from pathlib import Path

import pytest
from bare_gateway import BareGateway
from websites import Website

from replay.gateway import upstream
from replay.gateway.certificates import Authority


@pytest.fixture(autouse=True)
def _no_proxy(monkeypatch):
    for name in ("http_proxy", "https_proxy", "all_proxy", "no_proxy"):
        monkeypatch.delenv(name, raising=False)
        monkeypatch.delenv(name.upper(), raising=False)


@pytest.fixture
def look_ups(monkeypatch):
    """Every name resolves to loopback. Gives the names that were asked for."""
    names = []
    resolve = socket.getaddrinfo

    def to_loopback(host, *arguments, **options):
        names.append(host)
        return resolve("127.0.0.1", *arguments, **options)

    monkeypatch.setattr(socket, "getaddrinfo", to_loopback)
    return names


@pytest.fixture
def secure_site(tmp_path):
    authority = Authority()
    (tmp_path / "ca.pem").write_text(authority.certificate)
    with Website({"/a": b"safe"}, tls=authority.context_for("files.example")) as site:
        site.ca_bundle = tmp_path / "ca.pem"
        yield site


def test_a_private_address_needs_its_name_allowed(look_ups):
    with Website({"/a": b"inside"}) as site:
        url = f"http://files.example:{site.port}/a"
        with BareGateway(downloads=True) as gateway:
            assert "not public; pass --allow-host files.example" in gateway.ask(url).reason
            assert gateway.ask(f"{site.url}/a").status == 403
        assert (gateway.sources, site.asked) == (["refused"] * 2, [])
        with BareGateway("files.example") as gateway:
            assert gateway.ask(url).body == b"inside"


def test_the_checked_address_is_connected_to_and_the_name_is_verified(look_ups, secure_site, monkeypatch):
    monkeypatch.setattr(upstream, "is_public", lambda address: True)
    with BareGateway(downloads=True, ca_bundle=secure_site.ca_bundle) as gateway:
        assert gateway.ask(f"https://files.example:{secure_site.port}/a").body == b"safe"
        assert look_ups == ["files.example", "127.0.0.1"]
        assert "certificate" in gateway.ask(f"https://other.example:{secure_site.port}/a").reason
    assert [headers["host"] for headers in secure_site.headers] == [f"files.example:{secure_site.port}"]


def test_an_unknown_authority_is_not_trusted(look_ups, secure_site):
    with BareGateway("files.example") as gateway:
        assert "--ca-bundle" in gateway.ask(f"https://files.example:{secure_site.port}/a").reason
    assert secure_site.asked == []


def test_the_users_proxy_carries_both_schemes(look_ups, secure_site, monkeypatch):
    def tunnel(asked):
        with socket.create_connection(("127.0.0.1", secure_site.port)) as server:
            asked.reply(200, headers={"content-length": None})
            threading.Thread(target=_pump, args=(server, asked.connection), daemon=True).start()
            _pump(asked.connection, server)

    with Website({"files.example:443": tunnel, "http://files.example/a": b"plain"}) as proxy:
        for name in ("HTTP_PROXY", "HTTPS_PROXY"):
            monkeypatch.setenv(name, proxy.url.replace("//", "//me:pw@"))
        with BareGateway("files.example", ca_bundle=secure_site.ca_bundle) as gateway:
            assert gateway.ask("https://files.example/a").body == b"safe"
            assert gateway.ask("http://files.example/a").body == b"plain"
    assert [headers["proxy-authorization"] for headers in proxy.headers] == ["Basic bWU6cHc="] * 2


def test_a_mirror_gets_its_own_password_and_no_path_outside_of_its_own():
    with Website({"/pypi/a": b"mirrored"}) as site:
        with BareGateway(site.mirroring().replace("//", "//me:pw@") + "/pypi/") as gateway:
            assert gateway.ask("/a").body == b"mirrored"
            assert gateway.ask("/%2e%2e/admin").status == 403
        assert [headers["authorization"] for headers in site.headers] == ["Basic bWU6cHc="]
    assert not any(b"bWU6cHc" in path.read_bytes() for path in Path().rglob("records/*/*"))


def _pump(source, target):
    try:
        while data := source.recv(1 << 16):
            target.sendall(data)
    except OSError:
        return


def after_interim(*statuses):
    def page(handler):
        for status in statuses:
            handler.wfile.write(b"HTTP/1.1 %d Wait\r\nlink: </style.css>; rel=preload\r\n\r\n" % status)
        handler.reply(200, handler.path.encode())

    return page


@pytest.mark.parametrize("statuses", [[103], [102, 100, 103, 199]])
def test_interim_answers_are_passed_over(statuses):
    with Website({"*": after_interim(*statuses)}) as site:
        with BareGateway(site.mirroring(), writes=["files.example"]) as gateway:
            answers = [gateway.ask("/a"), gateway.ask("/b", method="POST"), gateway.ask("/a")]
        assert [(each.status, each.body) for each in answers] == [(200, b"/a"), (200, b"/b"), (200, b"/a")]
        assert answers[0].getheader("link") is None
        assert (gateway.sources, len(site.connections)) == (["live", "live", "recorded"], 1)


def test_an_early_hint_is_passed_over_with_tls_and_behind_a_proxy(look_ups, secure_site, monkeypatch):
    secure_site.pages["/a"] = after_interim(103)
    with Website({"*": after_interim(103)}) as proxy:
        monkeypatch.setenv("http_proxy", proxy.url)
        with BareGateway("files.example", ca_bundle=secure_site.ca_bundle) as gateway:
            assert gateway.ask(f"https://files.example:{secure_site.port}/a").body == b"/a"
            url = f"http://files.example:{proxy.port}/b"
            assert gateway.ask(url).body == url.encode()


@pytest.mark.parametrize("statuses", [[101], [103] * 200], ids=["another protocol", "no end"])
def test_a_server_that_gives_no_final_answer_is_a_fault(statuses):
    with Website({"/a": after_interim(*statuses)}) as site, BareGateway(site.mirroring()) as gateway:
        assert gateway.ask("/a").status == 502
    assert gateway.requests[0].problem == "the server gave no answer"
