import asyncio

import pytest

from memcoach.engine.recall import library as library_module
from memcoach.engine.recall.archive import Archive
from memcoach.engine.recall.library import Library, UnknownSession
from memcoach.wire.messages import Step
from memcoach.wire.subjects import Address
from tests.rig.waiting import until

A, B = Address.of("t", "a"), Address.of("t", "b")


@pytest.fixture
def archive():
    archive = Archive()
    for address in (A, B):
        for number in range(1, 301):
            archive.add(address, number, Step(agent=f"Item i{number}."))
    return archive


@pytest.fixture
def readings():
    return []


@pytest.fixture
def library(archive, readings):
    return Library(lambda address: readings.append(address) or archive.open(address))


async def test_searches_at_once_share_one_reading_and_later_ones_add_to_it(
    library, archive, readings
):
    answers = await asyncio.gather(*(library.search(A, "i300", 1) for _ in range(5)))
    archive.add(A, 301, Step(agent="Item i301."))
    assert [found.step for (found,) in (*answers, await library.search(A, "i301", 1))] == [
        *[300] * 5,
        301,
    ]
    assert readings == [A]


async def test_a_reading_that_is_cut_short_leaves_no_half_index(library):
    first = asyncio.create_task(library.search(A, "i300", 1))
    await asyncio.sleep(0)
    assert first.cancel()
    assert [len(await library.search(A, f"i{number}", 1)) for number in (1, 200, 300)] == [1] * 3


async def test_the_least_recent_index_makes_room(library, readings, monkeypatch):
    await library.search(A, "item", 1)
    monkeypatch.setattr(library_module, "MOST_BYTES", library._shelves[A].index.size * 1.5)
    for address in (B, B, A):
        await library.search(address, "item", 1)
    assert readings == [A, B, A]


async def test_an_idle_index_is_dropped_and_so_is_that_of_a_session_that_is_gone(
    library, archive, monkeypatch
):
    await library.search(A, "item", 1)
    archive.forget(A)
    with pytest.raises(UnknownSession):
        await library.search(A, "item", 1)
    monkeypatch.setattr(library_module, "IDLE_SECONDS", 0.01)
    await library.search(B, "item", 1)
    await until(lambda: not library._shelves)
