"""The order of a workflow's results over several lives. Its calls are questions, which a script answers."""

import asyncio
import random
import time
from types import SimpleNamespace

import pytest

from depute.flow import loop, order
from depute.flow.api import Flow
from depute.flow.branches import cancel_all
from depute.flow.journal import Journal, JournalEntry
from depute.flow.loop import FlowLoop
from depute.flow.scope import SCOPE, Scope

# A decided race closes its losers, but not the calls that these tests have handed to them.
pytestmark = pytest.mark.filterwarnings("ignore:coroutine .* was never awaited")


class Life:
    """One life of a run. A question takes `delays[question]` seconds, and is its own answer."""

    def __init__(self, folder, number, delays=()):
        self.journal = Journal(folder / "events.jsonl", lambda entry: None)
        self.delays, self.asked, self.seen = dict(delays), [], []
        calls = SimpleNamespace(stop=lambda key: asyncio.sleep(self.delays.get("stop", 0)))
        self.flow = Flow(SimpleNamespace(lives=number), self.journal, calls, self._answer)

    async def _answer(self, question):
        self.asked.append(question)
        await asyncio.sleep(self.delays.get(question, 0))
        return question

    async def note(self, call):
        self.seen.append(await call)

    def ask(self, question, **options):
        return self.note(self.flow.ask(question, **options))

    def run(self, main):
        async def attend():
            SCOPE.set(Scope())
            async with asyncio.timeout(15):
                await main(self)

        with asyncio.Runner(loop_factory=FlowLoop) as runner:
            runner.run(attend())
        return self


@pytest.fixture(autouse=True)
def quick_and_endlessly_patient(monkeypatch):
    """So a wait for a call that is never made shows as a test that times out."""
    monkeypatch.setattr("os.fsync", lambda descriptor: None)
    monkeypatch.setattr(order, "PATIENCE_SECONDS", 3600)


async def in_turn(*steps):
    for step in steps:
        await step


async def in_a_task(flow, call):
    return await asyncio.create_task(call)


async def in_a_group(flow, call):
    async with asyncio.TaskGroup() as group:
        task = group.create_task(call)
    return task.result()


async def in_parallel(flow, call):
    return (await flow.parallel(call))[0]


async def in_a_pipeline(flow, call):
    return (await flow.pipeline([call], lambda item: item))[0]


async def in_a_race(flow, call):
    return await flow.race(call)


WRAPPERS = (in_a_task, in_a_group, in_parallel, in_a_pipeline, in_a_race)


def nested(flow, wrapper, depth, call):
    for _ in range(depth):
        call = wrapper(flow, call)
    return call


@pytest.mark.parametrize("wrapper", WRAPPERS)
def test_a_result_from_deep_down_is_not_overtaken(tmp_path, wrapper):
    async def main(life):
        came = asyncio.Event()

        async def answer(question):
            life.asked.append(question)
            if question == "shallow":
                await came.wait()
            return question

        async def deep():
            await life.note(nested(flow, wrapper, 200, flow.ask("deep")))
            came.set()

        flow = Flow(life.flow._run, life.journal, life.flow._calls, answer)
        await flow.parallel(life.note(flow.ask("shallow")), deep())

    first, second = Life(tmp_path, 1).run(main), Life(tmp_path, 2).run(main)

    assert first.seen == second.seen == ["deep", "shallow"]
    assert not second.asked


def record(folder, *branches):
    """A first life in which the branches, each a function of the life, ran one after the other."""

    async def main(life):
        await in_turn(*(branch(life) for branch in branches))

    return Life(folder, 1).run(main)


async def own_process():
    await (await asyncio.create_subprocess_exec("sleep", "0.05")).wait()


@pytest.mark.parametrize(
    "pause",
    [
        lambda life: asyncio.sleep(0.05),
        lambda life: asyncio.to_thread(time.sleep, 0.05),
        lambda life: own_process(),
        lambda life: life.flow.ask("afresh", cache=False),
    ],
    ids=["sleep", "thread", "process", "uncached call"],
)
def test_later_results_wait_for_a_call_that_follows_a_pause(tmp_path, pause):
    def early(life):
        return in_turn(pause(life), life.ask("early"))

    record(tmp_path, early, lambda life: life.ask("late"))

    second = Life(tmp_path, 2, {"afresh": 0.05})
    second.run(lambda life: asyncio.gather(life.ask("late"), early(life)))

    assert second.seen == ["early", "late"]


def test_a_race_ends_where_it_first_did_though_its_losers_no_longer_take_time_to_stop(tmp_path):
    async def main(life):
        race = life.flow.race(life.flow.ask("winner"), life.flow.ask("loser"))
        await life.flow.parallel(life.note(race), life.ask("other"))

    first = Life(tmp_path, 1, {"loser": 60, "other": 0.02, "stop": 0.2}).run(main)

    assert Life(tmp_path, 2).run(main).seen == first.seen


async def beside_a_heartbeat(call):
    async def beat():
        while True:
            await asyncio.sleep(0.01)

    heart = asyncio.create_task(beat())
    await call
    await cancel_all([heart])


def test_nothing_waits_for_a_races_loser_or_an_uncached_call_of_an_earlier_life(tmp_path):
    async def main(life):
        await life.ask("afresh", cache=False)
        loser = in_turn(life.flow.ask("step"), asyncio.sleep(60))
        await life.note(life.flow.race(loser, life.flow.ask("winner")))
        await life.ask("last")

    Life(tmp_path, 1, {"winner": 0.02}).run(main)
    second = Life(tmp_path, 2).run(lambda life: beside_a_heartbeat(main(life)))

    assert second.seen == ["afresh", "winner", "last"]
    assert second.asked == ["afresh"]


def test_a_call_of_a_branch_not_taken_is_passed_over_at_once_and_can_still_be_made_later(tmp_path):
    record(tmp_path, lambda life: life.ask("a"), lambda life: life.ask("b"), lambda life: life.ask("c"))

    second = Life(tmp_path, 2).run(lambda life: in_turn(life.ask("c"), life.ask("new"), life.ask("a")))

    assert second.seen == ["c", "new", "a"]
    assert second.asked == ["new"]


def test_a_call_is_passed_over_in_the_end_though_the_workflow_might_always_wake(tmp_path, monkeypatch):
    monkeypatch.setattr(order, "PATIENCE_SECONDS", 0.05)
    record(tmp_path, lambda life: life.ask("dropped"), lambda life: life.ask("kept"))

    assert Life(tmp_path, 2).run(lambda life: beside_a_heartbeat(life.ask("kept"))).seen == ["kept"]


def test_a_retried_call_holds_up_no_other_branch_and_the_next_life_agrees(tmp_path):
    async def main(life):
        await asyncio.gather(in_turn(life.ask("failed"), life.ask("sequel")), life.ask("other"))

    record(tmp_path, *(lambda life, name=name: life.ask(name) for name in ("failed", "sequel", "other")))
    second = Life(tmp_path, 2, {"failed": 0.05})
    second.journal.add(JournalEntry(type="withdrawn", key=second.journal.entries[0].key, text=""))

    assert second.run(main).seen == ["other", "failed", "sequel"]
    assert second.asked == ["failed"]
    assert Life(tmp_path, 3).run(main).seen == second.seen


def test_a_workflow_that_never_rests_still_gets_its_results(tmp_path, monkeypatch):
    monkeypatch.setattr(loop, "RESTLESS_SECONDS", 0.01)

    async def main(life):
        task = asyncio.create_task(life.ask("only"))
        while not task.done():
            await asyncio.sleep(0)

    assert Life(tmp_path, 1).run(main).seen == ["only"]


def random_workflow(seed, dropped):
    """Questions "0", "1" and so on, in a tree of every shape. Those in `dropped` are not asked."""

    # Waiting for a group looks like waiting for the world, so each dropped call would use up the patience.
    group = in_a_task if dropped else in_a_group
    wrappers = [group, in_parallel, in_a_pipeline]

    def grow(life, dice, names, height):
        flow = life.flow
        if not height:
            name, wrapper, depth = str(next(names)), dice.choice(wrappers), dice.choice([0, 1, 40])
            pause, uncached = dice.choice([0, 0, 0.002]), dice.random() < 0.2

            async def leaf():
                await asyncio.sleep(pause)
                if uncached:
                    await flow.ask(f"before {name}", cache=False)
                if name in dropped:  # The shapes stay, since they are counted in later calls' keys.
                    await nested(flow, wrapper, depth, asyncio.sleep(0))
                else:
                    await life.note(nested(flow, wrapper, depth, flow.ask(name)))

            return leaf
        parts = [grow(life, dice, names, dice.randrange(height)) for _ in range(dice.randint(2, 4))]

        async def one_by_one():
            for part in parts:
                await part()

        return dice.choice(
            [
                one_by_one,
                lambda: flow.parallel(*(part() for part in parts)),
                lambda: flow.pipeline(parts, lambda part: part()),
                lambda: flow.race(flow.parallel(*(part() for part in parts)), asyncio.sleep(60)),
                lambda: group(flow, gathered(flow, parts)),
            ]
        )

    return lambda life: grow(life, random.Random(seed), iter(range(1000)), 4)()


async def gathered(flow, parts):
    await asyncio.gather(*(in_parallel(flow, part()) for part in parts))


@pytest.mark.parametrize("seed", range(25))
def test_any_workflow_killed_anywhere_gets_its_results_again_in_their_order(tmp_path, seed):
    dice = random.Random(seed)

    def live(number, dropped=()):
        delays = {str(name): dice.random() / 200 for name in range(300)} | {"stop": dice.random() / 200}
        return Life(tmp_path, number, delays).run(random_workflow(seed, dropped))

    first = live(1)
    kept = first.journal.entries[: dice.randrange(len(first.journal.entries)) + 1]
    (tmp_path / "events.jsonl").write_text("".join(entry.model_dump_json() + "\n" for entry in kept))
    recorded = [entry.value for entry in kept if entry.value in first.seen]

    second = live(2)
    assert second.seen[: len(recorded)] == first.seen[: len(recorded)] == recorded
    assert not set(second.asked) & set(recorded)

    dropped = dice.sample(second.seen, len(second.seen) // 3)
    assert live(3, dropped).seen == [name for name in second.seen if name not in dropped]
