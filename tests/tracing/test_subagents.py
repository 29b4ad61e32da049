import threading

import netlift


@netlift.tool
def look():
    pass


def arms(spans, component="model"):
    return [span.attributes.get(f"netlift.arm.{component}") for span in spans]


def test_a_sub_agents_arms_stay_its_own(recording):
    @netlift.turn
    def helper(message):
        look()
        netlift.observe("model", "small")
        netlift.assign("tone", ["brief"])
        look()
        with netlift.turn("Go deeper"):
            look()

    with netlift.session("s"):
        netlift.observe("model", "large")
        with netlift.turn("Add a dark mode"):
            helper("The tests still fail")
            look()
        with netlift.turn("Thanks"):
            pass

    assert arms(recording.turns) == ["large", "small", "small", "large"]
    assert arms(recording.turns, "tone") == [None, "brief", "brief", None]
    assert arms(recording.tools) == ["large", "small", "small", "large"]
    assert len(recording.spans) == 8


def test_a_worker_that_enters_the_session_again_chooses_for_its_sub_agent(recording):
    def job():
        with netlift.session("s"):
            netlift.observe("model", "small")
            with netlift.turn("The tests still fail, that's wrong."):
                look()

    with netlift.session("s"), netlift.turn("Add a dark mode"):
        (thread := threading.Thread(target=job)).start()
        thread.join()
        netlift.observe("model", "large")

    assert arms(recording.spans) == ["large", "small", "small"]
    assert recording.turns[1].attributes["netlift.subagent"] is True
    assert "netlift.signals" not in recording.turns[1].attributes
