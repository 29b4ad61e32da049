import json

from tests.support.command import netlift


def chat(name, message, command=None):
    call = {"id": "c", "function": {"name": "bash", "arguments": json.dumps({"command": command})}}
    work = [
        {"role": "assistant", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "c", "content": "Exit code: 0"},
    ]
    messages = [{"role": "user", "content": message}, *work * bool(command)]
    return json.dumps({"id": name, "messages": [*messages, {"role": "assistant", "content": "Done."}]})


def test_an_agent_that_mostly_tests_or_is_asked_for_code_is_a_coding_agent(tmp_path):
    def outcome(*others):
        (tmp_path / "chats.jsonl").write_text("\n".join([chat("s", "Add dark mode"), *others]))
        found = map(json.loads, netlift("sessions", tmp_path, "--format", "json").stdout.splitlines())
        return next(each for each in found if each["id"] == "s")["tasks"][0]["outcome"]

    assert outcome(chat("t", "Make the header sticky", "npm test")) == "clean"
    assert outcome(chat("t", "Where is my parcel?", "ls")) == "unknown"
