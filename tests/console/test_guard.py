import http.client

import pytest

from tests.console.pages import Lab

TOKEN = "sixteen-letters+é"
QUERY = "?token=sixteen-letters%2B%C3%A9"
UPGRADE = {
    "Connection": "Upgrade",
    "Upgrade": "websocket",
    "Sec-WebSocket-Version": "13",
    "Sec-WebSocket-Key": "AAAAAAAAAAAAAAAAAAAAAA==",
}


@pytest.fixture(scope="module")
def get(tmp_path_factory):
    console = {"token": TOKEN, "origins": ["https://Study.example/"], "hosts": ["tracker.example"]}
    with Lab(tmp_path_factory.mktemp("guard"), console=console) as lab:

        def get(path, **headers):
            line = http.client.HTTPConnection("127.0.0.1", lab.port)
            headers = {name: value.format(port=lab.port) for name, value in headers.items()}
            line.request("GET", path, headers=headers | (UPGRADE if "/ws" in path else {}))
            response = line.getresponse()
            line.close()
            return response

        yield get


@pytest.mark.parametrize(("path", "admitted"), [("/", 200), ("/targets", 200), ("/ws", 101)])
@pytest.mark.parametrize(
    ("headers", "allowed"),
    [
        ({}, True),
        ({"Origin": "http://127.0.0.1:{port}"}, True),
        ({"Host": "localhost:{port}", "Origin": "http://localhost:{port}"}, True),
        ({"Host": "tracker.example:{port}", "Origin": "http://tracker.example:{port}"}, True),
        ({"Origin": "https://study.example"}, True),
        ({"Origin": "http://study.example"}, False),
        ({"Origin": "https://study.example.other.example"}, False),
        ({"Origin": "http://127.0.0.1:1"}, False),
        ({"Origin": "null"}, False),
        ({"Host": "other.example:{port}", "Origin": "http://other.example:{port}"}, False),
        ({"Host": "localhost.other.example"}, False),
        ({"Host": "["}, False),
    ],
    ids=str,
)
def test_foreign_origins_and_hosts_are_refused(get, path, admitted, headers, allowed):
    assert get(path + QUERY, **headers).status == (admitted if allowed else 403)


@pytest.mark.parametrize("path", ["/", "/targets", "/ws"])
@pytest.mark.parametrize("query", ["", "?token=", "?token=sixteen-letters", "?token=%FF"])
def test_the_token_is_needed(get, path, query):
    assert get(path + query).status == 401


def test_a_token_with_a_plus_may_be_pasted_as_it_is(get):
    assert get("/?token=sixteen-letters+%C3%A9").status == 200


def test_only_a_listed_origin_can_import_the_client(get):
    response = get("/static/gazed.js", Origin="https://study.example")
    assert response.headers["Access-Control-Allow-Origin"] == "https://study.example"
    assert "javascript" in response.headers["Content-Type"]
    assert get("/static/gazed.js", Origin="https://other.example").status == 403


def test_nothing_outside_the_static_folder_is_served(get):
    assert get("/static/..%2Fserver.py").status in (403, 404)


def test_pages_cannot_be_framed_or_load_from_elsewhere(get):
    policy = get("/" + QUERY).headers["Content-Security-Policy"]
    assert "default-src 'self'" in policy
    assert "frame-ancestors 'none'" in policy
