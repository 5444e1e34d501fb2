"""The test client has no socket: the addresses here are only what the app is told."""

import re
import socket
from dataclasses import fields

import pytest
from starlette.testclient import TestClient

from app.cli.server import serve
from app.main import app, create_app
from app.settings import Settings, variable
from runtime.errors import InputError
from tests.support.rest import ASYNC, Api, problem_in, sample, stored
from tests.support.server import ROOT

SCHEMA = "/api/v1/schemas/sink"


@pytest.mark.parametrize("host", ["localhost", "LOCALHOST:8000", "127.0.0.1:1", "[::1]:8000"])
def test_loopback_names_are_served(api, host):
    api.ok("GET", "/sinks", headers={"Host": host})


@pytest.mark.parametrize("host", ["other.example", "127.0.0.1.example:80", "testserver"])
def test_a_foreign_host_is_refused(api, host):
    problem_in(api.send("GET", "/sinks", headers={"Host": host}), 400)


@pytest.mark.parametrize("origin", ["http://other.example", "http://127.0.0.1:1", "null"])
def test_a_foreign_origin_changes_nothing(api, rest_server, origin):
    path = f"/sinks/{api.upload(sample('diamond'))['id']}"
    problem_in(api.send("DELETE", path, headers={"Origin": origin}), 403)
    api.ok("GET", path, headers={"Origin": origin})
    api.ok("DELETE", path, 204, headers={"Origin": rest_server.url})


def test_a_token_is_taken_as_a_bearer_or_from_a_link(tmp_path):
    client = TestClient(create_app(Settings(data_dir=tmp_path, token="sesame")))
    problem_in(client.get(SCHEMA), 401)
    problem_in(client.get(SCHEMA, params={"token": "sésame"}), 401)
    problem_in(client.get(SCHEMA, headers={"Authorization": "Bearer barley"}), 401)
    assert client.get(SCHEMA, headers={"Authorization": "Bearer sesame"}).status_code == 200

    link = client.get(SCHEMA, params={"token": "sesame", "_": 1})
    assert (link.status_code, link.url.query) == (200, b"_=1")
    assert "HttpOnly" in link.history[0].headers["set-cookie"]
    assert client.get(SCHEMA).status_code == 200


def test_an_address_other_than_loopback_needs_a_token_even_if_none_was_set(tmp_path, caplog):
    client = TestClient(create_app(Settings(data_dir=tmp_path)), base_url="http://192.0.2.1")
    problem_in(client.get(SCHEMA, headers={"Host": "localhost"}), 401)
    token = re.search(r"token=(\S+)", caplog.text)[1]
    assert client.get(SCHEMA, params={"token": token}).status_code == 200


def test_only_the_api_docs_may_use_inline_scripts_and_they_need_no_network(api):
    policy = api.http.get("/").headers["content-security-policy"]
    assert "default-src 'self'" in policy
    assert "unsafe" not in policy
    docs = api.http.get("/docs")
    assert "'unsafe-inline'" in docs.headers["content-security-policy"]
    links = re.findall(r'(?:src|href)="([^"]+)"', docs.text)
    assert links
    for link in links:
        assert re.match(r"/\w", link)
        assert api.http.get(link).status_code == 200


def test_the_plain_app_needs_no_lifespan_and_keeps_to_the_environments_limits(
    tmp_path, monkeypatch
):
    limits = {
        "data_dir": tmp_path,
        "max_upload_bytes": 5000,
        "max_page_size": 2000,
        "max_workers": 1,
    }
    for name, value in limits.items():
        monkeypatch.setenv(variable(name), str(value))
    api = Api(TestClient(app))
    try:
        # Each request has an event loop of its own here, which the job must outlive.
        job = api.ok("POST", "/sinks", 202, files={"file": sample("diamond")}, headers=ASYNC).json()
        sink = api.get(f"/jobs/{job['id']}", wait=30)["result"]
        problem_in(api.send("GET", f"/sinks/{sink['id']}/tasks?limit=2001"), 422)

        before = stored(tmp_path)
        large = api.http.build_request("POST", "/api/v1/sinks", files={"file": bytes(5000)})
        problem_in(api.http.send(large), 413)
        del large.headers["content-length"]
        problem_in(api.http.send(large), 413)
        assert stored(tmp_path) == before
    finally:
        app.state.backend.close()


def test_serve_names_a_busy_port_an_unusable_folder_and_a_bad_setting(tmp_path, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as busy, pytest.raises(InputError, match="in use"):
        serve(*busy.getsockname(), tmp_path)
    (tmp_path / "file").touch()
    with pytest.raises(InputError, match="Data folder"):
        serve("127.0.0.1", 0, tmp_path / "file")
    monkeypatch.setenv("TASKSINK_MAX_WORKERS", "0")
    with pytest.raises(InputError, match="TASKSINK_MAX_WORKERS"):
        serve("127.0.0.1", 0, tmp_path)


def test_the_manual_has_every_setting_and_route(api):
    manual = "".join(
        (ROOT / "docs" / page).read_text("utf-8") for page in ("server.md", "limits.md")
    )
    limits = re.findall(r"TASKSINK_\w+", (ROOT / "runtime" / "limits.py").read_text("utf-8"))
    settings = [*limits, *(variable(field.name) for field in fields(Settings))]
    assert [setting for setting in settings if f"| `{setting}` |" not in manual] == []
    routes = (ROOT / "docs" / "rest.md").read_text(encoding="utf-8")
    for path, operations in api.http.get("/openapi.json").json()["paths"].items():
        for method in operations:
            short = re.sub(r"\{\w+_id\}", "{id}", path.removeprefix("/api/v1"))
            assert f"`{method.upper()} {short}`" in routes
