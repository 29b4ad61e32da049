import json
import socket
import time

import pytest

import netlift
from netlift._arms import catalogue
from netlift._arms.prompts import version_of
from tests.support.prometheus import eventually

DEFAULT = "Be brief.\n"
PATCHED = "Be brief.\n\nUse python3."


def period(id, start, **shares):
    arms = [
        {"name": name, "share": share, "add": ["Use python3."] * (name == "v1")}
        for name, share in shares.items()
    ]
    return {"id": id, "from": start, "arms": arms}


@pytest.fixture
def variants(tmp_path, recording):
    """Writes the file, and has it read."""
    path = tmp_path / "prompts.json"

    def write(*periods):
        entry = {"agent": "a", "name": "system", "default": version_of(DEFAULT), "periods": periods}
        path.write_text(json.dumps({"format": 1, "prompts": [entry]}))
        catalogue.follow(path, "a")
        return path

    return write


def prompts(default=DEFAULT, **options):
    found = []
    for number in range(400):
        with netlift.session(f"s{number}", **options):
            found.append(netlift.prompt("system", default=default))
    return found


def test_a_share_of_sessions_get_the_challenger_in_every_process_alike(variants):
    variants(period("e1", 0, default=0.75, v1=0.25))
    first = prompts()
    assert set(first) == {DEFAULT, PATCHED}
    assert first.count(PATCHED) == pytest.approx(100, abs=30)
    assert prompts() == first
    variants(period("e2", 0, default=0.75, v1=0.25))
    assert prompts() != first


def test_the_draw_is_logged_with_its_probabilities_and_no_text(variants, recording):
    variants(period("e1", 0, default=0.75, v1=0.25))
    with netlift.session("s"), netlift.turn("Hello"):
        netlift.prompt("system", default=DEFAULT)
    logged = recording.spans[-1].attributes
    assert logged["netlift.probabilities.prompt.system"] == (0.75, 0.25)
    assert logged["netlift.experiment.prompt.system"] == "e1"
    assert "brief" not in str(dict(logged))


def test_a_dated_session_keeps_its_variant_across_a_start_and_a_promotion(variants):
    variants(period("e1", 1000, default=0.5, v1=0.5))
    during = prompts(started_at=1500)
    variants(
        period("e1", 1000, default=0.5, v1=0.5),
        period("e2", 2000, v1=1),
        period("e3", time.time() + 999, default=1),
    )
    assert prompts(started_at=1500) == during
    assert set(prompts(started_at=500)) == {DEFAULT}
    assert set(prompts()) == {PATCHED} == {netlift.prompt("system", default=DEFAULT)}


def test_another_default_gets_no_variant(variants):
    variants(period("e1", 0, v1=1))
    assert set(prompts("Be kind.")) == {"Be kind."}


@pytest.mark.parametrize(
    "text", ["{", "[]", '{"format": 2, "prompts": []}', '{"format": 1, "prompts": [{}]}', None]
)
def test_the_last_known_state_outlives_a_bad_or_missing_file(variants, text):
    path = variants(period("e1", 0, v1=1))
    path.unlink() if text is None else path.write_text(text)
    catalogue.active.refresh()
    assert netlift.prompt("system", default=DEFAULT) == PATCHED


def test_a_changed_file_is_picked_up_in_the_background(variants, monkeypatch):
    monkeypatch.setattr(catalogue, "REFRESH_SECONDS", 0.01)
    path = variants(period("e1", 0, v1=1))
    path.write_text('{"format": 1, "prompts": []}')
    assert eventually(lambda: netlift.prompt("system", default=DEFAULT) == DEFAULT, "the new file")


def test_a_service_that_never_answers_holds_up_no_turn(recording):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        catalogue.follow(f"http://127.0.0.1:{silent.getsockname()[1]}", "a")
        with silent.accept()[0], netlift.session("s"), netlift.turn("Hello"):
            assert netlift.prompt("system", default=DEFAULT) == DEFAULT
    logged = recording.spans[-1].attributes
    assert logged["netlift.arm.prompt.system"] == "default"
    assert "netlift.probabilities.prompt.system" not in logged


def test_a_start_that_is_no_time_gives_the_default(variants):
    variants(period("e1", 0, v1=1))
    assert set(prompts(started_at="yesterday")) == {DEFAULT}


def test_a_session_without_turns_or_variants_logs_its_default(variants, recording):
    variants()
    with netlift.session("s"):
        netlift.prompt("system", default="Be kind.")
    logged = recording.spans[-1].attributes
    assert (logged["netlift.arm.prompt.system"], logged["netlift.prompt.system"]) == (
        "default",
        version_of("Be kind."),
    )
