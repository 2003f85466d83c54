import pytest

from tests.support.certificates import Authority
from tests.support.tools import spanwarden
from tests.support.traffic import chats, ids

both = pytest.mark.parametrize("via", ["grpc", "http"])


@pytest.fixture
def ca(tmp_path):
    return Authority(tmp_path)


def gets_in(sidecar, via, tls):
    try:
        return sidecar.send(chats(1), via, tls=tls, timeout=5).ok
    except OSError:
        return False


@both
def test_listener_speaks_only_tls(start_sidecar, ca, via):
    sidecar = start_sidecar(receive={"tls": ca.issue("server").files})
    assert gets_in(sidecar, via, ca.client(via))
    assert not gets_in(sidecar, via, None)


@both
def test_mutual_tls_admits_only_the_authoritys_clients(start_sidecar, ca, tmp_path, via):
    sidecar = start_sidecar(receive={"tls": ca.issue("server").files | {"client_ca_file": str(ca.cert)}})
    assert gets_in(sidecar, via, ca.client(via, ca.issue("app")))
    assert not gets_in(sidecar, via, ca.client(via))
    assert not gets_in(sidecar, via, ca.client(via, Authority(tmp_path, "other").issue("stranger")))


@both
def test_renewed_certificates_and_authority_are_taken_up(start_sidecar, ca, tmp_path, via):
    sidecar = start_sidecar(receive={"tls": ca.issue("server").files | {"client_ca_file": str(ca.cert)}})
    old_app = ca.issue("old")
    assert gets_in(sidecar, via, ca.client(via, old_app))
    renewed = Authority(tmp_path)
    renewed.issue("server")
    sidecar.wait_for_metric("spanwarden_config_reloads_total", result="ok")
    assert gets_in(sidecar, via, renewed.client(via, renewed.issue("new")))
    assert not gets_in(sidecar, via, renewed.client(via, old_app))
    assert not gets_in(sidecar, via, renewed.client(via))


@both
def test_mutual_tls_to_the_collector(start_sidecar, start_collector, ca, via):
    tls = {"tls": ca.issue("collector").files | {"client_ca_file": str(ca.cert)}}
    collector = start_collector({"receivers": {"otlp": {"protocols": {"grpc": tls, "http": tls}}}})
    endpoint = getattr(collector, via).replace("http:", "https:")
    client = ca.issue("sidecar").files | {"ca_file": str(ca.cert)}
    sidecar = start_sidecar(upstream={"endpoint": endpoint, "protocol": via, "tls": client})
    assert sidecar.send(chats(1)).ok
    assert ids(collector.received(at_least=1)) == [1]


@both
def test_untrusted_upstream_gets_nothing_until_its_authority_is_set(start_sidecar, start_sink, ca, via):
    sink = start_sink(tls=ca.issue("sink"))
    sidecar = start_sidecar(upstream=sink.upstream(via))
    assert sidecar.send(chats(1)).ok
    assert "TLS handshake" in sidecar.wait_for_log("kept in the spool")
    assert sink.calls == []
    sidecar.reload({"upstream": sink.upstream(via, tls={"ca_file": str(ca.cert)})})
    assert ids(sink.received(at_least=1)) == [1]


def test_key_of_another_certificate_is_a_clear_error(ca, tmp_path):
    path = tmp_path / "config.yaml"
    path.write_text(f"receive: {{tls: {{cert_file: {ca.issue('a').cert}, key_file: {ca.issue('b').key}}}}}")
    result = spanwarden("config", "check", path)
    assert result.returncode == 2
    assert "receive.tls" in result.stderr
    assert "b.key" in result.stderr


@both
def test_upstream_is_verified_against_the_systems_authorities(start_sidecar, start_sink, ca, via):
    sink = start_sink(tls=ca.issue("sink"))
    start_sidecar(upstream=sink.upstream(via), env={"SSL_CERT_FILE": str(ca.cert)}).send(chats(1))
    assert ids(sink.received()) == [1]
