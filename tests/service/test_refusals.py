import json
import socket
import threading
from ipaddress import ip_address

import pytest

from netlift_estimator._model.errors import InputError
from netlift_estimator._pipeline.remote import fetch_report, fetch_sessions
from netlift_estimator._service import Service, Settings
from netlift_estimator._service.network import listening_address, local_url
from netlift_estimator._store.folder import is_data_folder
from netlift_estimator._store.stopped import read_folder
from tests.service.traffic import FREE_PORTS
from tests.support.ports import free_port


def refusal(data, **settings):
    with pytest.raises(InputError) as raised, Service(Settings(data=data, **FREE_PORTS | settings)):
        pass
    return str(raised.value)


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.mark.parametrize("name", list(FREE_PORTS))
def test_a_port_in_use_is_named_with_no_other_noise(tmp_path, capfd, name):
    # gRPC servers offer to share their port, and the offer must be declined.
    with socket.create_server(("127.0.0.1", 0), reuse_port=True) as taken:
        port = taken.getsockname()[1]
        message = refusal(tmp_path / "data", **{name: port})
    assert f"Port {port} " in message
    assert "--" + name.replace("_", "-") in message
    assert capfd.readouterr().err == ""
    assert not (tmp_path / "data").exists()


def test_a_folder_of_other_files_is_left_alone(tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    assert "not a netlift data folder" in refusal(tmp_path)
    assert "is a file" in refusal(tmp_path / "notes.txt")
    assert "cannot be written to" in refusal(tmp_path / "notes.txt" / "data")
    assert contents(tmp_path) == {"notes.txt": b"mine"}
    assert not is_data_folder(tmp_path)
    assert not is_data_folder(tmp_path / "notes.txt")


@pytest.mark.parametrize(
    ("manifest", "reason"),
    [(json.dumps({"format": 3}), "Upgrade netlift"), ("{", "damaged"), ("[]", "damaged")],
)
def test_a_newer_or_damaged_folder_is_refused_untouched(tmp_path, manifest, reason):
    (tmp_path / "netlift.json").write_text(manifest)
    assert reason in refusal(tmp_path)
    with pytest.raises(InputError, match=reason):
        list(read_folder(tmp_path))
    assert contents(tmp_path) == {"netlift.json": manifest.encode()}


def test_loopback_is_the_default_and_may_be_named():
    assert listening_address(Settings().host).is_loopback
    assert listening_address("localhost").is_loopback
    assert local_url(ip_address("::"), 80) == "http://[::1]:80"


def test_a_service_that_is_not_there_is_named_without_its_password():
    port = free_port()
    with pytest.raises(InputError, match=f"Nothing answers at http://127.0.0.1:{port}"):
        fetch_report(f"http://me:secret@127.0.0.1:{port}")
    with pytest.raises(InputError, match="not a valid address"):
        fetch_report("http://")


def sessions_from(url):
    return list(fetch_sessions(url))


@pytest.mark.parametrize(
    ("fetch", "answer", "reason"),
    [
        (fetch_report, b'application/json\r\n\r\n{"status": "ok"}', "not as expected"),
        (sessions_from, b"text/html\r\n\r\n", "not application/x-ndjson"),
        (
            sessions_from,
            b'application/x-ndjson\r\nTransfer-Encoding: chunked\r\n\r\nd\r\n{"turns":[]}\n\r\n',
            "no whole answer",
        ),
    ],
)
def test_a_foreign_or_cut_answer_is_not_taken_for_a_result(fetch, answer, reason):
    with socket.create_server(("127.0.0.1", 0)) as server:

        def answer_once():
            with server.accept()[0] as connection:
                connection.recv(65536)
                connection.sendall(b"HTTP/1.1 200 OK\r\nContent-Type: " + answer)

        threading.Thread(target=answer_once, daemon=True).start()
        with pytest.raises(InputError, match=reason):
            fetch(f"http://127.0.0.1:{server.getsockname()[1]}")
