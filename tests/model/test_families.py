import pytest

from netlift_estimator._model.errors import InputError
from netlift_estimator._model.families import Families
from netlift_estimator._model.row import SessionRow
from netlift_estimator._model.session import Assignment, Session, Turn
from netlift_estimator._model.table import tables_of
from netlift_estimator._outcomes.activity import (
    Counted,
    count_activity,
    credited,
    models_at_work,
    stand_ins_of,
    work_of,
)

MINI, DATED = "gpt-4o-mini", "gpt-4o-mini-2024-07-18"


def row(arm, probabilities=None):
    return SessionRow("bot", arm, {"model": Assignment(arm, probabilities)}, {})


def merged(rows, families=None):
    tables, warnings = (families or Families()).merged(tables_of(rows))
    return [row for table in tables for row in table.rows(~table.young)], warnings


def arms(rows, families=None):
    return [each.assignments["model"].arm for each in merged(rows, families)[0]]


@pytest.mark.parametrize(
    "names",
    [
        [MINI, DATED, "openai/gpt-4o-mini", "openrouter/openai/GPT-4o-mini"],
        ["claude-sonnet-4-5", "us.anthropic.claude-sonnet-4-5-20250929-v1:0", "claude-sonnet-4-5@20250929"],
        ["claude-sonnet-4-5", "anthropic/claude-sonnet-4.5"],
        ["gemini-2.5-pro", "models/gemini-2.5-pro", "gemini/gemini-2.5-pro"],
        ["claude-opus-4-6", "us.anthropic.claude-opus-4-6-v1", "eu.anthropic.claude-opus-4-6-v1:0"],
        ["claude-opus-4-6", "global.anthropic.claude-opus-4-6-v1", "claude-opus-4-6-v1"],
        ["gpt-4o-2024-11-20", "openai/gpt-4o-2024-11-20", "azure/gpt-4o-2024-11-20"],
        ["claude-3-5-sonnet-20241022", "anthropic.claude-3-5-sonnet-20241022-v2:0"],
        ["llama-3.3-70b", "meta-llama/Llama-3.3-70B"],
        ["ollama/qwen3:32b", "ollama_chat/qwen3:32b"],
        ["meta.llama3-3-70b-instruct-v1:0", "bedrock/us.meta.llama3-3-70b-instruct-v1:0"],
    ],
)
def test_spellings_of_one_model_merge_visibly_and_once(names):
    rows, (warning,) = merged([row(name) for name in names])
    assert set(arms(rows)) == {names[0]}
    assert all(name in warning for name in names)
    assert merged(rows) == (rows, [])


def test_other_names_stay_as_they_are():
    names = [
        *(DATED, "gpt-4o", "gpt-4.1", "gpt-4", "llama-3.1-8b", "llama-3.1-70b", "deepseek-v2", "deepseek-v3"),
        *("claude-3-5-sonnet-20240620", "claude-3-5-sonnet-20241022", "claude-3-5-sonnet"),
        *("ours", "ours-2025-01-01", "acme/gpt-4o", "ft:gpt-4o:acme", "mistral:7b", "deepseek:7b"),
    ]
    assert arms([row(name) for name in names]) == names


@pytest.mark.parametrize(
    "names",
    [
        ["gpt-4o", "gpt-4o-2024-11-20"],
        ["claude-3-5-sonnet", "claude-3-5-sonnet-20241022", "claude-3-5-sonnet-latest"],
        [MINI, "gpt-4o-mini-2031-01-01"],
        [MINI, DATED, "gpt-4o-mini-2031-01-01"],
        ["gpt-9", "gpt-9-2031-01-01"],
        ["llama-3.3-70b", "groq/llama-3.3-70b", "ollama/llama-3.3-70b", "openai/llama-3.3-70b"],
        ["openai/gpt-oss-120b", "groq/openai/gpt-oss-120b", "openrouter/openai/gpt-oss-120b"],
        ["deepseek-r1", "us.deepseek.r1-v1:0"],
        ["gpt-4o", "azure/gpt-4o", "ollama/gpt-4o"],
        ["ours", "groq/ours", "ours-v1"],
        ["gpt-4o-support", "gpt-4o-support-v1"],
        ["mistral:latest", "qwen:latest"],
    ],
)
def test_what_may_be_another_snapshot_or_another_hosts_copy_stays_apart(names):
    assert arms([row(name) for name in names]) == names


def test_each_snapshot_and_host_gathers_its_own_spellings():
    expected = {
        "gpt-4o": "gpt-4o",
        "openai/gpt-4o": "gpt-4o",
        "gpt-4o-2024-11-20": "gpt-4o-2024-11-20",
        "openai/gpt-4o-2024-11-20": "gpt-4o-2024-11-20",
        "groq/llama-3.3-70b": "groq/llama-3.3-70b",
        "groq/meta-llama/Llama-3.3-70B": "groq/llama-3.3-70b",
        "llama-3.3-70b": "llama-3.3-70b",
    }
    assert arms([row(name) for name in expected]) == list(expected.values())


def test_names_randomised_against_each_other_stay_apart():
    both = {MINI: 0.5, DATED: 0.5}
    assert arms([row(MINI, both), row(DATED, both)]) == [MINI, DATED]
    assert arms([row(MINI, {MINI: 0.5}), row(DATED, {DATED: 0.5})]) == [MINI, DATED]


def test_a_file_overrides_the_table_and_probabilities_are_summed(tmp_path):
    path = tmp_path / "models.toml"
    path.write_text(
        f'[models.aliases]\neast = "ours"\nwest = "ours"\n{DATED} = "{DATED}"\n'
        '[models.open_weight]\nours = true\n"llama*" = false\n'
    )
    families = Families.load(path)
    (one,), _ = merged([row("east", {"east": 0.25, "west": 0.25, "o3": 0.5})], families)
    assert one.assignments["model"] == Assignment("ours", {"ours": 0.5, "o3": 0.5})
    assert arms([row(MINI), row(DATED)], families) == [MINI, DATED]
    assert [families.open_weight(name) for name in ("west", "meta-llama/Llama-3.1-8B")] == [True, False]


@pytest.mark.parametrize(
    "text",
    ["", "[models", "[models.alias]", "[models.aliases]\na-4.1 = 'b'", "[models.aliases]\na = 'b'\nb = 'a'"],
)
def test_a_faulty_file_is_named(tmp_path, text):
    (tmp_path / "m.toml").write_text(text)
    with pytest.raises(InputError, match=r"m\.toml"):
        Families.load(tmp_path / "m.toml")


@pytest.mark.parametrize(
    ("text", "key"),
    [
        ("[model.aliases]", "model"),
        ("[models.alias]", "alias"),
        ("[open_weight]", "open_weight"),
        ("prod = 'gpt-4.1'", "prod"),
    ],
)
def test_a_misspelt_key_is_named_even_beside_a_good_table(tmp_path, text, key):
    (tmp_path / "m.toml").write_text(f"{text}\n[models.open_weight]\nours = true")
    with pytest.raises(InputError, match=rf"m\.toml: '{key}' is not a setting"):
        Families.load(tmp_path / "m.toml")


def test_weights_are_open_closed_or_unknown():
    known = {"openai/gpt-oss-120b": True, "Qwen/Qwen3-32B": True, "qwen3-max": False, DATED: False, "x": None}
    assert {name: Families().open_weight(name) for name in known} == known


def test_activity_is_counted_under_the_arms_name():
    sessions = [Session("bot", "s", [Turn("t", 0, 1, frozenset(), model=name) for name in (MINI, DATED)])]
    work = Counted.of([each for one in sessions for each in work_of(one)]).total()
    work = credited(work, stand_ins_of(work, {}))
    renames = Families().renames(tables_of([row(DATED)]), also=models_at_work(work))
    assert [(each.model, each.turns) for each in count_activity(work, renames)] == [(DATED, 2)]
