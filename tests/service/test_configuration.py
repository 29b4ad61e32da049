from datetime import timedelta

import pytest

from netlift_estimator._model.errors import InputError
from netlift_estimator._model.families import Families
from netlift_estimator._model.settings_files import SERVICE_KEYS
from netlift_estimator._service import Settings
from netlift_estimator._service.configuration import KEYS, load_settings

SECRET = "hunter2-hunter2-hunter2"


@pytest.fixture
def config(tmp_path):
    def write(text):
        (tmp_path / "netlift.toml").write_text(text)
        return tmp_path / "netlift.toml"

    return write


def test_flags_win_over_variables_and_variables_over_the_file(config, monkeypatch):
    file = config('window = "9d"\nhorizon = "3h"\ninterval = "5m"')
    monkeypatch.setenv("NETLIFT_SERVE_CONFIG", str(file))
    monkeypatch.setenv("NETLIFT_SERVE_WINDOW", "7d")
    monkeypatch.setenv("NETLIFT_SERVE_HORIZON", "1h")
    settings = load_settings(window=None, horizon="0")
    assert settings.horizon == timedelta(0)
    assert settings.window == timedelta(days=7)
    assert settings.interval == timedelta(minutes=5)


def test_defaults_grow_with_the_horizon_and_the_window():
    usual, long = load_settings(), load_settings(horizon="1d", window="500d")
    assert usual.look_back == timedelta(hours=6)
    assert (usual.retention.days, usual.session_retention.days) == (30, 400)
    assert long.look_back == timedelta(hours=28)
    assert (long.retention.days, long.session_retention.days) == (502, 502)


@pytest.mark.parametrize(
    ("text", "told"),
    [
        (f'read_tokn = "{SECRET}"', "'read_tokn' is not a setting. The nearest is read_token."),
        ('look-back = "7h"', "The nearest is look_back."),
        ('[tls]\ncert = "a"', "The nearest is tls_cert."),
        (f'port = "{SECRET}"', "port in"),
        ("port = true", "port in"),
        ("horizon = 2", "is not a duration"),
        ('retention = "7d"', "must be at least --window"),
        ('session_retention = "7d"', "session_retention in"),
        ('look_back = "2h"', "must be longer than --horizon"),
        (f"read_token = {SECRET}", "line 1"),
        (f'read_token = ["{SECRET}"]', "read_token in"),
        ('read_token = "hunter2"', "16 to 1,024"),
        ('read_token = ""', "16 to 1,024"),
        (f'read_token = "{SECRET}"\nwrite_token = "{SECRET}"', "a different token"),
        (f'read_token_file = "{SECRET}"', "cannot be read"),
        ("read_token_file = 3", "must name a text file"),
        (f'read_token = "{SECRET}"\nread_token_file = "a"', "both set"),
        (f'backend = ["{SECRET}"]', "backend in"),
        (f'push_endpoint = "ftp://me:{SECRET}@host"', "not an http"),
        (f'push_headers = "{SECRET}"', "entry 1 is not a header"),
        (f'push_headers = {{key = "{SECRET}\\n"}}', "entry 1 is not a header"),
        ('tls_cert = "a.pem"', "needs both"),
    ],
)
def test_a_mistake_names_the_file_and_repeats_no_secret(config, text, told):
    with pytest.raises(InputError) as raised:
        load_settings(config(text))
    assert told in str(raised.value)
    assert "netlift.toml" in str(raised.value)
    assert "hunter2" not in str(raised.value)


@pytest.mark.parametrize(
    ("flags", "named"),
    [
        ({"port": 70000}, "--port"),
        ({"interval": "often"}, "--interval"),
        ({"interval": "0"}, "--interval"),
        ({"horizon": "2d", "window": "1d"}, "--window"),
        ({"port": 5, "otlp_http_port": 5}, "different"),
    ],
)
def test_a_bad_flag_is_named(flags, named):
    with pytest.raises(InputError, match=named):
        load_settings(**flags)


@pytest.mark.parametrize(("typed", "named"), [("PORT", "PORT is not"), ("READTOKEN", r"READ_TOKEN\.")])
def test_a_bad_variable_is_named(monkeypatch, typed, named):
    monkeypatch.setenv(f"NETLIFT_SERVE_{typed}", SECRET)
    with pytest.raises(InputError, match=f"NETLIFT_SERVE_{named}"):
        load_settings()


def test_paths_are_beside_the_file_and_secrets_are_not_printed(config, tmp_path, monkeypatch):
    (tmp_path / "token").write_text(SECRET + "\n")
    file = config(
        f'data = "spans"\nread_token_file = "token"\nbackend = "clickhouse://me:{SECRET}@host"\n'
        '[models.aliases]\n"prod" = "gpt-4.1"'
    )
    settings = load_settings(file)
    assert settings.data == tmp_path / "spans"
    assert settings.read_token.get_secret_value() == SECRET
    assert Families.load(settings.models).aliases == {"prod": "gpt-4.1"}
    assert SECRET not in f"{settings} {settings!r}"
    monkeypatch.setenv("NETLIFT_SERVE_READ_TOKEN", "x" * 16)
    assert load_settings(file).read_token.get_secret_value() == "x" * 16


def test_a_secret_and_its_file_override_each_other(config, tmp_path, monkeypatch):
    (tmp_path / "token").write_text(SECRET)
    monkeypatch.setenv("NETLIFT_SERVE_READ_TOKEN", "x" * 16)
    file = config('read_token_file = "absent"')
    assert load_settings(file).read_token.get_secret_value() == "x" * 16
    assert load_settings(file, read_token_file=tmp_path / "token").read_token.get_secret_value() == SECRET


def test_variables_are_plain_text_and_replace_a_table_whole(config, monkeypatch):
    file = config('port = 5\npush_endpoint = "http://127.0.0.1:6"\npush_headers = {old = "1"}')
    for name, value in {"PORT": "", "ALLOWED_HOSTS": "a,b", "PUSH_HEADERS": "new=2", "HOST": "null"}.items():
        monkeypatch.setenv(f"NETLIFT_SERVE_{name}", value)
    settings = load_settings(file)
    assert (settings.port, settings.host) == (5, "null")
    assert (settings.allowed_hosts, settings.push_headers) == (("a", "b"), {"new": "2"})


def test_the_flag_chooses_the_file_and_a_missing_one_is_an_error(config, tmp_path, monkeypatch):
    monkeypatch.setenv("NETLIFT_SERVE_CONFIG", str(tmp_path / "absent.toml"))
    assert load_settings(config("port = 5")).port == 5
    with pytest.raises(InputError, match=r"absent\.toml: No such file"):
        load_settings()


def test_settings_made_in_code_take_nothing_from_the_environment(monkeypatch):
    monkeypatch.setenv("NETLIFT_SERVE_WINDOW", "7d")
    assert Settings().window == timedelta(days=28)


def test_a_models_file_may_hold_every_key_of_the_service():
    assert set(KEYS) == SERVICE_KEYS
