import asyncio

from gazed.console.topics import MAX_WAITING, WINDOW, Outbox


async def sendable(outbox):
    """Everything that `get` gives without waiting."""
    messages = []
    while True:
        getting = asyncio.create_task(outbox.get())
        await asyncio.sleep(0)
        if getting.cancel():
            return messages
        messages.append(getting.result())


async def test_a_stream_keeps_only_its_newest_and_events_keep_their_order():
    outbox = Outbox()
    for message, stream in [("a1", "a"), ("e1", None), ("b1", "b"), ("e2", None), ("a2", "a")]:
        outbox.put(message, stream)
    assert await sendable(outbox) == ["e1", "b1", "e2", "a2"]


async def test_each_confirmation_lets_one_more_out_and_none_can_be_saved_up():
    outbox = Outbox()
    outbox.confirm()
    for number in range(3 * WINDOW):
        outbox.put(str(number))
    assert len(await sendable(outbox)) == WINDOW
    outbox.confirm()
    assert await sendable(outbox) == [str(WINDOW)]


async def test_events_are_never_dropped_in_silence():
    outbox = Outbox()
    for _ in range(MAX_WAITING + 1):
        outbox.put("event")
    assert await outbox.get() is None
