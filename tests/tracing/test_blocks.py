"""One `netlift.turn(...)` or `netlift.tool(...)` object that several `with` blocks use."""

import asyncio

import netlift


def test_blocks_that_overlap_each_get_their_own_span_and_ending(recording, decorator):
    shared = decorator("work")

    async def request(name, fails):
        with netlift.session(name):
            async with shared:
                await asyncio.sleep(0)
                if fails:
                    raise ValueError

    async def serve():
        await asyncio.gather(request("a", False), request("b", True), return_exceptions=True)

    asyncio.run(serve())
    endings = {span.attributes["session.id"]: span.attributes["netlift.status"] for span in recording.spans}
    assert endings == {"a": "ok", "b": "error"}


def test_an_exit_code_does_not_pass_to_the_next_block(recording):
    call = netlift.tool("bash", command="make")
    with netlift.session("s"):
        with call:
            netlift.set_exit_code(2)
        with call:
            call.set_result({"exit_code": 0})
    assert [span.attributes["netlift.status"] for span in recording.tools] == ["error", "ok"]


def test_each_block_joins_the_session_that_is_entered_inside_it(recording):
    turn = netlift.turn("Hello")
    for name in ("a", "b"):
        with turn, netlift.session(name):
            pass
    assert [span.attributes.get("session.id") for span in recording.turns] == ["a", "b"]
