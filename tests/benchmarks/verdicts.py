"""How a figure is held against its target. A group of benchmarks that misses one exits with 1.

A ratio compares medians that were taken in turn. A limit in seconds holds for every round, the worst too.
"""

import math
import os
import statistics
import sys

#: Memory is flat if it grows by no more than this, which is one arena of Python's allocator.
FLAT_MEGABYTES = 2**20 / 1e6
#: Of two equal things one always measures slower. It counts if chance does that less often than this.
CHANCE = 0.01
#: And whatever the noise, it is slower if its median is this many times the other's.
PLAINLY_SLOWER = 1.1

_missed = []


def note(what, figure):
    """A figure that has no target."""
    print(f"       {what}: {figure}", flush=True)


def judge(what, figure, target, met):
    print(f"{'met   ' if met else 'MISSED'} {what}: {figure} (target: {target})", flush=True)
    if not met:
        _missed.append(what)


def compared(ours, peer, theirs):
    return f"{ours * 1000:.1f} ms, {peer} {theirs * 1000:.1f} ms, ratio {ours / theirs:.3f}"


def spread(times):
    median, worst = statistics.median(times) * 1000, max(times) * 1000
    return f"median {median:.1f} ms, worst of {len(times)} {worst:.1f} ms" if times[1:] else f"{worst:.1f} ms"


def judge_ratio(what, ours, peer, theirs, most):
    judge(what, compared(ours, peer, theirs), f"at most {most:.3g}", ours / theirs <= most)


def judge_seconds(what, times, limit):
    judge(what, spread(times), f"under {limit * 1000:g} ms", max(times) < limit)


def judge_no_slower(what, times, peer, peer_times):
    """A sign test on the rounds, taken in pairs."""
    rounds, lost = len(times), sum(ours > theirs for ours, theirs in zip(times, peer_times, strict=True))
    chance = sum(math.comb(rounds, count) for count in range(lost, rounds + 1)) / 2**rounds
    ours, theirs = statistics.median(times), statistics.median(peer_times)
    figure = f"{compared(ours, peer, theirs)}, slower in {lost} of {rounds} rounds"
    judge(what, figure, "no slower", chance >= CHANCE and ours / theirs <= PLAINLY_SLOWER)


def judge_flat(what, before, after):
    judge(what, f"{before:.1f} MB, then {after:.1f} MB", "no growth", after - before <= FLAT_MEGABYTES)


def judge_megabytes(what, size, limit):
    judge(what, f"{size:.1f} MB", f"under {limit} MB", size < limit)


def conclude():
    print(
        f"Targets missed: {len(_missed)}. Load average: {os.getloadavg()[0]:.1f}, on {os.cpu_count()} cores."
    )
    sys.exit(1 if _missed else 0)
