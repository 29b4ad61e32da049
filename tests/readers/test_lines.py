import codecs
import gzip
import json

import pytest

from netlift_estimator._model.notes import Notes
from netlift_estimator._readers import documents, lines

RECORDS = [{"n": 1, "text": "naïve 你好\u2028"}, {"n": 2}]
TEXT = "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in RECORDS)


def read(tmp_path, data):
    path = tmp_path / "log"
    path.write_bytes(data)
    notes = Notes()
    return list(lines.read_records(path, notes)), notes.messages()


SAVED = {
    "plain": TEXT.encode(),
    "bom": TEXT.encode("utf-8-sig"),
    "crlf": TEXT.replace("\n", "\r\n").encode(),
    "utf-16": TEXT.encode("utf-16"),
    "utf-16 without a mark": TEXT.encode("utf-16-le"),
    "gzip with bom": gzip.compress(TEXT.encode("utf-8-sig")),
    "no last newline": TEXT.rstrip("\n").encode(),
    "blank lines": TEXT.replace("\n", "\n  \n").encode(),
    "trailing commas": TEXT.replace("\n", ",\n").encode(),
    "joined files": b"".join(codecs.BOM_UTF8 + line for line in TEXT.encode().splitlines(keepends=True)),
    "indented list": json.dumps(RECORDS, indent=2).encode(),
    "list on one line": json.dumps(RECORDS).encode(),
    "utf-16 list": json.dumps(RECORDS, ensure_ascii=False).encode("utf-16"),
    "indented objects": "\n".join(json.dumps(record, indent=2) for record in RECORDS).encode(),
}


@pytest.mark.parametrize("form", SAVED)
def test_every_way_of_saving_gives_the_same_records(tmp_path, form):
    records, messages = read(tmp_path, SAVED[form])
    assert [record for _, record in records] == RECORDS
    assert messages == []


def test_bad_lines_are_counted_and_placed(tmp_path):
    records, (message,) = read(tmp_path, b'{"n": 1}\n\xff\n{"n": 3}\n' + b"[" * 100_000 + b'\n{"n": ')
    assert records == [(1, {"n": 1}), (3, {"n": 3})]
    assert "Skipped 3 line" in message
    assert all(f"{tmp_path / 'log'}:{number}" in message for number in (2, 4, 5))


def test_a_string_cut_inside_an_emoji_keeps_its_line(tmp_path):
    ((_, record),), messages = read(tmp_path, rb'{"text": "done \ud83d"}')
    assert record["text"].startswith("done ")
    assert messages == []


def test_a_number_that_json_lacks_keeps_its_line(tmp_path):
    assert read(tmp_path, b'{"n": NaN, "m": -Infinity}') == ([(1, {"n": None, "m": None})], [])


def test_a_line_past_the_limit_costs_only_itself(tmp_path, monkeypatch):
    monkeypatch.setattr(lines, "MAX_LINE_BYTES", 50)
    records, (message,) = read(tmp_path, b'{"text": "' + b"x" * 500 + b'"}\n{"n": 2}\n')
    assert records == [(2, {"n": 2})]
    assert "1 line(s) longer than" in message


def test_a_gzip_file_that_is_cut_off_keeps_its_start(tmp_path):
    whole = gzip.compress("".join(f'{{"n": {n}}}\n' for n in range(20_000)).encode())
    records, (message,) = read(tmp_path, whole[: len(whole) // 2])
    assert 5_000 < len(records) < 20_000
    assert "cut off" in message


def test_an_array_may_be_larger_than_the_limit_on_its_values(tmp_path, monkeypatch):
    monkeypatch.setattr(lines, "MAX_LINE_BYTES", 100)
    records, messages = read(tmp_path, json.dumps(RECORDS * 50, ensure_ascii=False).encode())
    assert ([record for _, record in records], messages) == (RECORDS * 50, [])


@pytest.mark.parametrize("rest", [b'{"n": ', b"[" * 100_000, b'{"n": "' + b"x" * 300_000 + b'"}]'], ids=len)
def test_a_broken_array_keeps_its_start_and_names_the_line(tmp_path, monkeypatch, rest):
    monkeypatch.setattr(lines, "MAX_LINE_BYTES", 200_000)
    records, (message,) = read(tmp_path, b'[\n{"n":\n1},\n' + rest)
    assert records == [(2, {"n": 1})]
    assert message.endswith("log:4)")


def test_nesting_past_the_limit_costs_its_line(tmp_path):
    deep = b'{"n": ' + b"[" * 1024 + b"]" * 1024 + b"}"
    records, (message,) = read(tmp_path, deep + b'\n{"n": 2}\n')
    assert records == [(2, {"n": 2})]
    assert message.endswith("log:1)")


def test_mending_a_line_leaves_its_strings_alone(tmp_path):
    line = rb'{"n": NaN, "text": "NaN \" Infinity \\ud83d \ud83d\ude00 \ude00"}'
    assert read(tmp_path, line) == ([(1, {"n": None, "text": 'NaN " Infinity \\ud83d 😀 ?'})], [])


def test_a_byte_of_a_windows_code_page_costs_one_letter(tmp_path):
    assert read(tmp_path, '{"text": "café"}'.encode("cp1252")) == ([(1, {"text": "caf\ufffd"})], [])


@pytest.mark.parametrize("chunk", [1, 7, 2**20])
def test_brackets_and_quotes_in_strings_do_not_split_an_array(tmp_path, monkeypatch, chunk):
    monkeypatch.setattr(documents, "_CHUNK", chunk)
    deep = json.loads('{"n": [' * 30 + '"]"' + "]}" * 30)
    records = [{"text": '}] \\" [{ \\'}, deep, {"text": '"'}]
    found, messages = read(tmp_path, json.dumps(records).encode())
    assert ([record for _, record in found], messages) == (records, [])


def test_a_bad_value_in_an_array_costs_only_itself(tmp_path):
    records, (message,) = read(tmp_path, b'[\n{"n": 1},\n{"n": oops},\nnull,\n{"n": NaN}\n]')
    assert records == [(2, {"n": 1}), (5, {"n": None})]
    assert "Skipped 2 line" in message


def test_a_gzipped_array_that_is_cut_off_keeps_its_start(tmp_path):
    whole = gzip.compress(json.dumps([{"n": n} for n in range(20_000)]).encode())
    records, (message,) = read(tmp_path, whole[: len(whole) // 2])
    assert [record["n"] for _, record in records[:9_000]] == list(range(9_000))
    assert "cut off" in message
