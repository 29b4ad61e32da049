"""One conversation, as real frameworks traced it against a scripted model. The tools really ran."""

import gzip
from pathlib import Path

import orjson

from netlift_estimator._otlp.json import logs_from_json, spans_from_json

FOLDER = Path(__file__).parent / "captures"
EDGE = "openinference-langgraph-turn11"
NAMES = sorted({path.name.partition(".")[0] for path in FOLDER.glob("*.otlp.jsonl.gz")} - {EDGE})
UNNAMED = {"openinference-openai-agents-chat", "otel-openai-v2", "otel-genai-openai-events"}
WITHOUT_CONTENT = "google-adk-default"
TEXTS = [
    "List the files in the data folder",
    "No, I meant only the CSV files",
    "Perfect, thanks! That worked.",
]


def paths(name):
    return sorted(FOLDER.glob(f"{name}.*"))


def requests(name):
    return [
        orjson.loads(line) for path in paths(name) for line in gzip.decompress(path.read_bytes()).splitlines()
    ]


def spans(name):
    return [
        span
        for request in requests(name)
        for span in (logs_from_json if "resourceLogs" in request else spans_from_json)(request)
    ]
