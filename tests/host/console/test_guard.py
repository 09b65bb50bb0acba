import ssl

import pytest

from ommatid_host.console.client import call
from ommatid_host.console.guard import token_for
from ommatid_node.errors import OmmatidError
from tests.support.broker import write_certificate
from tests.support.console import http

TOKEN = "a-token-of-enough-length"


def test_without_a_token_only_local_names_and_our_own_page_are_served(running):
    with running() as run:
        own = run.url.rstrip("/")
        assert own.startswith("http://127.0.0.1:")
        for headers, status in [
            ({"origin": own, "sec-fetch-site": "same-origin"}, 200),
            ({"host": "localhost:9000"}, 200),  # as through an SSH tunnel
            ({"host": "[::1]:9000"}, 200),
            ({"host": "rebound.invalid"}, 403),
            ({"host": "127.0.0.1.rebound.invalid"}, 403),
            ({"origin": "http://other.invalid"}, 403),
            ({"origin": "http://127.0.0.1:1"}, 403),
            ({"origin": "null"}, 403),
            ({"sec-fetch-site": "cross-site"}, 403),
            ({"x-forwarded-for": "192.0.2.1"}, 403),
        ]:
            assert run.api.get("api/status", headers=headers).status_code == status, headers
        forged = {"origin": "http://other.invalid"}
        assert run.api.delete("api/cameras?name=door-1", headers=forged).status_code == 403
        assert "door-1" in run.site.cameras()
        assert "default-src 'self'" in run.api.get("/").headers["content-security-policy"]


def test_a_token_guards_all_data_over_https(running, monkeypatch, tmp_path):
    monkeypatch.setenv("OMMATID_TOKEN", TOKEN)
    certificate = write_certificate(tmp_path / "console.pem")
    trust = ssl.create_default_context(cafile=certificate)
    with running(certificate=certificate) as run, http(run.url, verify=trust) as api:
        bearer = {"authorization": f"Bearer {TOKEN}", "host": "any-name.invalid"}
        paths = api.get("api/openapi.json", headers=bearer).json()["paths"]
        for path in paths.keys() - {"/api/login"}:
            for method in paths[path]:
                assert api.request(method, path).status_code == 401, path
        assert api.get("static/%2e%2e/api/status").status_code == 404
        assert api.get("metrics", headers={"authorization": "Bearer wrong"}).status_code == 401
        assert api.post("api/login", json={"token": "wröng"}).status_code == 401

        cookie = api.post("api/login", json={"token": TOKEN}).headers["set-cookie"].lower()
        assert all(flag in cookie for flag in ("httponly", "samesite=strict", "secure"))
        assert api.get("api/status").status_code == 200
        assert api.get("api/status", headers={"origin": "https://x.invalid"}).status_code == 403
        assert b"door-1" in call(run.site.folder, "door", "/api/cameras/push", {"name": "door-1"})
        assert (run.site.folder / "console.json").stat().st_mode & 0o777 == 0o600


def test_any_address_but_loopback_gets_a_lasting_private_token(tmp_path, monkeypatch):
    monkeypatch.delenv("OMMATID_TOKEN", raising=False)
    assert [token_for(name, tmp_path) for name in ("127.0.0.1", "::1", "localhost")] == [None] * 3
    (token,) = {token_for(name, tmp_path) for name in ("0.0.0.0", "::", "", "pi.invalid")}
    assert len(token) >= 32
    assert (tmp_path / "console.token").stat().st_mode & 0o777 == 0o600
    (tmp_path / "console.token").write_text(f"\ufeff{TOKEN}\r\n")
    assert token_for("0.0.0.0", tmp_path) == TOKEN
    for weak in ("", "short"):
        monkeypatch.setenv("OMMATID_TOKEN", weak)
        with pytest.raises(OmmatidError, match="OMMATID_TOKEN must hold"):
            token_for("0.0.0.0", tmp_path)
