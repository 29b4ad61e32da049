import json
from functools import partial

import pytest
from hypothesis import given
from hypothesis import strategies as st
from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans

import netlift
import netlift.testing
from netlift._shared.privacy import redact
from netlift._tracing.snapshot import snapshot

# Put together here, so that no scanner takes this file for a leak.
KEY = "sk-" + "proj-Zx9Qw8Er7Ty6Ui5Op4As3Df2"


def exported(recording):
    return encode_spans(recording.spans).SerializeToString().decode(errors="ignore")


@pytest.mark.parametrize("fails", [False, True])
def test_by_default_no_text_leaves(recording, shaped, decorator, fails):
    def body(message):
        if fails:
            raise ValueError(f"patient {message} not found")
        return f"Dear {message}"

    with netlift.session("s"), pytest.raises(ValueError, match="Okonkwo") if fails else netlift.session("s"):
        shaped(decorator, body)("Okonkwo")
    assert len(recording.spans) == 1
    assert "Okonkwo" not in exported(recording)
    assert "patient" not in exported(recording)


@pytest.mark.parametrize(
    ("command", "output", "template"),
    [
        (
            "ls /home/okonkwo",
            "ls: cannot access '/home/okonkwo': No such file",
            "ls: cannot access <*>: No such file",
        ),
        ("K=okonkwo psql okonkwo", "FATAL: role okonkwo does not exist", "FATAL: <*> does not exist"),
        (
            "python -c 'okonkwo'",
            "Traceback (most recent call last):\nKeyError: okonkwo 4711",
            "KeyError: <*>",
        ),
        ("cat <<E\nokonkwo\nE", "okonkwo", "<*>"),
    ],
)
def test_a_failure_template_keeps_only_fixed_wording(recording, command, output, template):
    netlift.tool(kind="shell")(lambda command: {"exit_code": 1, "stderr": output})(command)
    assert recording.tools[0].attributes["netlift.failure.template"] == template
    assert "okonkwo" not in exported(recording)


SECRETS = [
    (KEY, KEY),
    ("ghp_" + "a1B2" * 9, "a1B2"),
    ("AKIA" + "IOSFODNN7EXAMPLE", "IOSF"),
    ("eyJ" + "hbGciOiJIUzI1NiJ9.eyJzdWIiOiIxIn0.c2lnbmF0dXJl", "c2ln"),
    ("ada.okonkwo+x@example.com", "okonkwo"),
    ("Authorization: Basic dXNlcjpwYXNz", "dXNl"),
    ('curl -H "X: Bearer hunter2hunter2"', "hunter2"),
    ("postgres://app:hunter2@db/x", "hunter2"),
    ("DB_PASSWORD=hunter2", "hunter2"),
    ('{"api_key": "two hunter2"}', "hunter2"),
    ("login --password hunter2", "hunter2"),
    ("-----BEGIN RSA " + "PRIVATE KEY-----\nMIIEhunter2\nabc", "hunter2"),
    ("0a1b2c3d" * 5, "0a1b"),
]


@pytest.mark.parametrize(("text", "secret"), SECRETS)
def test_captured_text_is_redacted_everywhere(decorator, text, secret):
    def body(message, fail=False):
        if fail:
            raise ValueError(message)
        return {"output": message}

    with netlift.testing.record(capture_content=True) as recording:
        decorator(body)(f"Use this:\n{text}")
        with pytest.raises(ValueError, match="Use"):
            decorator(body)(f"Use this:\n{text}", fail=True)
    assert exported(recording).count("Use this") >= 4
    assert secret not in exported(recording)


@given(st.integers(0, 1200), st.integers(0, 30), st.sampled_from([KEY, "ada.okonkwo@example.com"]))
def test_no_part_of_a_secret_survives_a_cut(position, earlier_secrets, secret):
    text = f"{KEY} " * earlier_secrets + "é " * (position // 2) + secret + " more" * 400
    for value in (text, snapshot({"a": [text]}, 256)):
        kept = redact(value, 256)
        assert len(kept.encode()) <= 256
        assert secret[:4] not in kept


def test_ordinary_text_is_left_alone():
    text = "Set max_tokens=50 in test_task-management-system.py, line 12345; the key is @mention."
    assert redact(text, 2048) == text


def test_a_long_message_is_cut_marked_and_still_json():
    with netlift.testing.record(capture_content=True) as recording, netlift.turn('说 "\n' * 1_000_000):
        pass
    value = recording.turns[0].attributes["gen_ai.input.messages"]
    assert 1500 < len(value.encode()) <= 2048
    assert json.loads(value)[0]["parts"][0]["content"].endswith("[... cut]")


def test_a_hook_redacts_more_and_fails_closed(shaped, decorator):
    capture = partial(netlift.testing.record, capture_content=True)
    with capture(redact=lambda text: text.replace("Okonkwo", "NAME")) as hooked:
        shaped(decorator, str)("Ask Okonkwo")
    with capture(redact=lambda text: 1 / 0) as broken:
        shaped(decorator, str)("Ask Okonkwo")
    assert exported(hooked).count("Ask NAME") == 2
    assert len(broken.spans) == 1
    assert "Okonkwo" not in exported(hooked) + exported(broken)
