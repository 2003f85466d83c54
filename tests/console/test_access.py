import socket
import stat
from urllib.parse import urlsplit

import pytest

from tests.console.support import admin_token, bearer, fetch, fill, greeting
from tests.support.sidecar import Sidecar
from tests.support.tools import spanwarden

READER = "a-token-that-only-reads"
OWN_PAGE = {"Sec-Fetch-Site": "same-origin"}
CHANGE = "/new-monitor"


def running(tmp_path_factory, config):
    sidecar = Sidecar(tmp_path_factory.mktemp("sidecar"), config).fork()
    yield sidecar
    sidecar.kill()
    assert "internal error" not in sidecar.log()


@pytest.fixture(scope="module")
def local(tmp_path_factory):
    yield from running(tmp_path_factory, {})


@pytest.fixture(scope="module")
def guarded(tmp_path_factory):
    yield from running(tmp_path_factory, {"console": {"token": READER, "hosts": ["*.example.com"]}})


def sign_in(sidecar, token, **form):
    return fetch(sidecar, "/sign-in", OWN_PAGE, {"token": token, **form})


def cookie(sidecar, token):
    return {"Cookie": sign_in(sidecar, token).headers["set-cookie"].partition(";")[0]}


@pytest.mark.parametrize("host", ["localhost:9465", "LOCALHOST.", "127.0.0.1", "[::1]:80"])
def test_on_loopback_reading_needs_no_token(local, host):
    assert fetch(local, "/", {"Host": host}).code == 200


@pytest.mark.parametrize(
    "host", ["evil.example", "localhost.evil.example", "127.0.0.1.evil.example:9465", ""]
)
@pytest.mark.parametrize("path", ["/", "/api/anything", "/sign-in"])
def test_another_host_name_is_refused(local, host, path):
    reply = fetch(local, path, {"Host": host} | bearer(admin_token(local)))
    assert (reply.code, "console.hosts" in reply.body) == (403, True)


def test_a_request_through_a_proxy_needs_a_token_on_loopback_too(local):
    assert fetch(local, "/", {"X-Forwarded-For": "192.0.2.1"}).code == 401


@pytest.mark.parametrize(
    ("line", "headers", "status"),
    [
        (b"GET /find?id=\xff", b"", b"400"),
        (b"POST /sign-in", b"Content-Type: multipart/form-data; charset=none\r\n", b"401"),
        (b"POST /sign-in", b"Content-Encoding: gzip\r\n", b"400"),
    ],
)
def test_a_malformed_request_is_refused(local, line, headers, status):
    with socket.create_connection(("127.0.0.1", urlsplit(local.console).port), timeout=30) as connection:
        connection.sendall(line + b" HTTP/1.1\r\nHost: localhost\r\nContent-Length: 12\r\n" + headers)
        connection.sendall(b"\r\n" + b"\xff" * 12)
        assert connection.recv(100).split()[1] == status


def test_a_configured_host_name_is_served(guarded):
    assert fetch(guarded, "/", {"Host": "warden.example.com"} | bearer(READER)).code == 200


@pytest.mark.parametrize("path", ["/", "/nowhere", "/traces?rule=x", "/static/console.css"])
def test_every_reply_has_a_strict_policy(local, path):
    policy = fetch(local, path).headers["content-security-policy"]
    assert "default-src 'none'" in policy
    assert "frame-ancestors 'none'" in policy
    assert "unsafe" not in policy


@pytest.mark.parametrize(
    "path", ["/", "/traces", "/find?id=1", "/redaction", "/monitors", "/api/x", "/nowhere"]
)
@pytest.mark.parametrize("headers", [{}, bearer("wrong"), bearer(""), bearer("é")])
def test_a_guarded_console_shows_nothing_without_its_token(guarded, path, headers):
    assert fetch(guarded, path, headers).code == 401


def test_listening_on_every_address_needs_the_generated_token_which_no_log_line_holds(start_sidecar):
    sidecar = start_sidecar(listen={"console": "0.0.0.0:0"})
    token = admin_token(sidecar)
    assert (fetch(sidecar, "/").code, fetch(sidecar, "/", bearer(token)).code) == (401, 200)
    assert token not in sidecar.log()


def test_the_token_is_private_and_outlives_a_restart(start_sidecar):
    sidecar = start_sidecar()
    token = admin_token(sidecar)
    assert stat.S_IMODE((sidecar.data_dir / "admin-token").stat().st_mode) == 0o600
    sidecar.stop()
    assert spanwarden("console", "--data-dir", sidecar.data_dir).returncode == 2
    printed = spanwarden("console", "--data-dir", sidecar.start().data_dir).stdout
    assert printed.split()[1::3] == [sidecar.console, token]


def test_a_session_reads_and_its_cookie_does_not_hold_the_token(guarded):
    header = sign_in(guarded, READER).headers["set-cookie"]
    assert (READER in header, "HttpOnly" in header, "SameSite=Lax" in header) == (False, True, True)
    assert fetch(guarded, "/", cookie(guarded, READER)).code == 200


def test_a_changed_cookie_is_refused(guarded):
    forged = cookie(guarded, READER)["Cookie"].replace("=", "=9")
    assert fetch(guarded, "/", {"Cookie": forged}).code == 401


def test_signing_out_ends_every_copy_of_the_cookie_and_no_other_session(start_sidecar):
    sidecar = start_sidecar(console={"token": READER})
    ended, other = (cookie(sidecar, admin_token(sidecar)) for _ in range(2))
    fetch(sidecar, "/sign-out", ended | OWN_PAGE, {})
    assert (fetch(sidecar, "/", ended).code, fetch(sidecar, CHANGE, ended | OWN_PAGE, {}).code) == (401, 401)
    sidecar.kill()
    sidecar.start()
    assert [fetch(sidecar, "/", each).code for each in (ended, other)] == [401, 200]

    sidecar.stop()
    (sidecar.data_dir / "admin-token").unlink()
    sidecar.start()
    name = cookie(sidecar, READER)["Cookie"].partition("=")[0]
    assert fetch(sidecar, "/", {"Cookie": f"{name}={other['Cookie'].partition('=')[2]}"}).code == 401


def test_signing_in_again_ends_the_earlier_session(guarded):
    earlier = cookie(guarded, READER)
    fetch(guarded, "/sign-in", earlier | OWN_PAGE, {"token": READER})
    assert fetch(guarded, "/", earlier).code == 401


def test_a_wrong_token_gives_no_session(guarded):
    reply = sign_in(guarded, "wrong")
    assert (reply.code, "set-cookie" in reply.headers) == (401, False)


def test_a_reload_that_changes_the_token_ends_its_sessions(start_sidecar):
    sidecar = start_sidecar(console={"token": READER})
    session = cookie(sidecar, READER)
    sidecar.reload({"console": {"token": "another"}})
    assert (fetch(sidecar, "/", session).code, fetch(sidecar, "/", bearer("another")).code) == (401, 200)
    sidecar.reload({"console": {"token": READER}})
    assert fetch(sidecar, "/", session).code == 401


@pytest.mark.parametrize("wanted", ["//evil.example", "/\\evil.example", "https://evil.example", "/\t/evil"])
def test_signing_in_leads_only_to_this_server(guarded, wanted):
    assert sign_in(guarded, READER, next=wanted).headers["location"] == "/"


def test_a_change_needs_the_admin_token(local, guarded):
    assert fetch(local, CHANGE, OWN_PAGE, {}).code == 401
    assert fetch(guarded, CHANGE, OWN_PAGE | bearer(READER), {}).code == 401


@pytest.mark.parametrize(
    "source",
    [
        {"Sec-Fetch-Site": "cross-site"},
        {"Sec-Fetch-Site": "same-site"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
        {},
    ],
)
def test_another_site_cannot_use_an_admins_session(local, source):
    assert fetch(local, CHANGE, cookie(local, admin_token(local)) | source, {}).code == 403


def test_a_busy_port_gets_one_line_that_names_the_flag(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        others = [f"--{name}=127.0.0.1:0" for name in ("grpc", "http", "metrics")]
        result = spanwarden("serve", *others, "--data-dir", tmp_path, "--console", taken.getsockname()[1])
    assert (result.returncode, result.stderr.count("\n"), "--console" in result.stderr) == (2, 1, True)


def test_with_the_console_off_nothing_is_kept(start_sidecar):
    sidecar = fill(start_sidecar(listen={"console": "off"}), greeting())
    sidecar.stop()
    assert not {"history.db", "admin-token"} & {path.name for path in sidecar.data_dir.iterdir()}
