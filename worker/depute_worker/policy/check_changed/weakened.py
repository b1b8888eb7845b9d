"""Tests that a change deleted, disabled or thinned. Each old test is held against the one that it became."""

from collections import Counter, defaultdict, deque
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

from depute.causes import coded
from depute_worker.policy.check_changed.files import ChangedFile, FileStates
from depute_worker.policy.check_changed.outline import suffix
from depute_worker.policy.check_changed.suite import Function, functions, may_hold_tests, named_as_test

#: A test under a new name is the same test if it has this share of the old one's pairs of words.
SAME_TEST_SHARE = 0.5
#: How many new tests are remembered for one pair of words, which keeps the search linear.
MAX_CANDIDATES = 20


def weakened_tests(changed: Sequence[ChangedFile], files: FileStates) -> Iterator[str]:
    before: list[Function] = []
    after: list[Function] = []
    for path in sorted(filter(may_hold_tests, files.changed)):
        old, new = files.old(path), files.new(path)
        if not files.too_large(path):
            before += functions(path, old) if old else []
            after += functions(path, new) if new else []
        elif old and old != new and (suffix(path) != "rs" or "#[test]" in old):
            yield coded(
                "{path}: changed, and is too large to compare test by test", code="tests_too_large", path=path
            )

    heirs = _heirs(before, after, {file.old_path: file.path for file in changed if file.old_path})
    yield from _losses(before, after, heirs)
    was_focused = {heir for test, heir in heirs.items() if test.focused}
    for test in after:
        if test.focused and test not in was_focused:
            yield coded(
                "{path}: {test} now runs alone", code="test_runs_alone", path=test.path, test=test.name
            )


def _losses(before: list[Function], after: list[Function], heirs: dict[Function, Function]) -> Iterator[str]:
    old_helpers, new_helpers = _helpers(before), _helpers(after)
    gains = _Gains(after, heirs)
    for old in before:
        whole_file = coded("{path}: the file", code="whole_file", path=old.path)
        label = f"{old.path}: {old.name}" if old.name else whole_file
        new = heirs.get(old)
        if new is None:
            was_run = old.is_test or (not old.name and old.assertions and named_as_test(old.path))
            if was_run and not gains.absorb(old):
                yield coded("{test} was deleted", code="test_deleted", test=label)
        elif _disabled(old, new):
            yield coded("{test} was disabled", code="test_disabled", test=label)
        elif len(new.tables) == len(old.tables) and sum(new.tables) < sum(old.tables):
            yield coded(
                "{test} lost {lost} of its {had} cases",
                code="cases_lost",
                test=label,
                lost=sum(old.tables) - sum(new.tables),
                had=sum(old.tables),
            )
        else:
            had, has = _Strength.of(old, old_helpers), _Strength.of(new, new_helpers)
            gone = Counter(old.assertions) - Counter(new.assertions)
            cut = gone or (old.is_test and has.calls < had.calls)  # A helper answers for what it lost itself.
            folded = has.assertions and has.repeats and not had.repeats
            if cut and has.assertions < had.assertions and not folded:
                lost = had.assertions - has.assertions - gains.take(gone)
                if lost > 0:
                    yield coded(
                        "{test} lost {lost} of its {had} assertions",
                        code="assertions_lost",
                        test=label,
                        lost=lost,
                        had=had.assertions,
                    )


@dataclass(frozen=True)
class _Strength:
    """What a function asserts, together with the helpers that it calls."""

    assertions: int
    calls: int
    repeats: bool

    @classmethod
    def of(cls, function: Function, helpers: dict[str, Function]) -> "_Strength":
        called = [helpers[word] for word in function.words if word in helpers]
        # The call of an `assert_valid` has been counted once already.
        borrowed = sum(len(helper.assertions) - helper.named_as_assertion for helper in called)
        repeats = function.repeats or any(helper.repeats for helper in called)
        return cls(len(function.assertions) + borrowed, len(called), repeats)


class _Gains:
    """What is new in code that runs. It makes up for the same thing lost elsewhere, once."""

    def __init__(self, after: list[Function], heirs: dict[Function, Function]) -> None:
        origins = {new: old for old, new in heirs.items()}
        called = {word for function in after if not function.skips for word in function.words}
        self._assertions: Counter[str] = Counter()
        self._traits: set[Hashable] = set()
        for new in after:
            old = origins.get(new)
            runs = new.is_test or not new.name or new.name in called
            if runs and new.skips <= (old.skips if old else 0):
                self._assertions.update(Counter(new.assertions) - Counter(old.assertions if old else []))
                if not old or old.words != new.words:
                    self._traits.update(_traits(new))

    def take(self, assertions: Counter[str]) -> int:
        """How many of these assertions have moved."""
        moved = assertions & self._assertions
        self._assertions.subtract(moved)
        return moved.total()

    def absorb(self, test: Function) -> bool:
        """Whether a test that is gone was split up or merged into others, with all of its assertions."""
        traits = _traits(test)
        is_there = sum(trait in self._traits for trait in traits) >= SAME_TEST_SHARE * len(traits)
        return is_there and 0 < self.take(Counter(test.assertions)) == len(test.assertions)


def _disabled(old: Function, new: Function) -> bool:
    hidden = named_as_test(old.path) and not named_as_test(new.path) and suffix(new.path) == "py"
    return (old.is_test and hidden) or (bool(old.is_test or old.assertions) and new.skips > old.skips)


def _helpers(found: list[Function]) -> dict[str, Function]:
    return {function.name: function for function in found if function.assertions and not function.is_test}


def _heirs(
    before: list[Function], after: list[Function], renames: dict[str, str]
) -> dict[Function, Function]:
    """What each function became. The surest kind of match goes first, and takes its two out of the rest."""
    keys: list[Callable[[Function], Hashable]] = [
        lambda function: (function.path, function.name, function.words),
        lambda function: (renames.get(function.path, function.path), function.name),
        lambda function: (function.name, function.words),
        lambda function: function.words,
    ]
    heirs: dict[Function, Function] = {}
    for key in keys:
        taken = set(heirs.values())
        free: dict[Hashable, deque[Function]] = defaultdict(deque)
        for new in after:
            if new not in taken:
                free[new.is_test, key(new)].append(new)
        for old in before:
            if old not in heirs and free[old.is_test, key(old)]:
                heirs[old] = free[old.is_test, key(old)].popleft()

    taken = set(heirs.values())
    vanished = [old for old in before if old not in heirs and (old.is_test or not old.name)]
    return heirs | _most_alike(vanished, [new for new in after if new not in taken])


def _most_alike(vanished: list[Function], fresh: list[Function]) -> dict[Function, Function]:
    holders: dict[tuple[bool, Hashable], list[Function]] = defaultdict(list)
    for new in fresh:
        for trait in _traits(new):
            holders[new.is_test, trait].append(new)

    matches = []
    for old in vanished:
        traits = _traits(old)
        votes = Counter(new for trait in traits for new in holders[old.is_test, trait][:MAX_CANDIDATES])
        for new, count in votes.most_common(MAX_CANDIDATES):
            share = count / len(traits) + (bool(old.name) and new.name == old.name)
            if share >= SAME_TEST_SHARE:
                matches.append((share, old, new))

    heirs = {}
    places: Counter[Function] = Counter()
    for _, old, new in sorted(matches, key=lambda match: -match[0]):
        if old not in heirs and places[new] < (sum(new.tables) or 1):  # Several tests may become one table.
            heirs[old] = new
            places[new] += 1
    return heirs


def _traits(function: Function) -> list[Hashable]:
    return list(dict.fromkeys([function.name, *pairwise(function.words)]))
