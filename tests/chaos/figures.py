"""What a chaos run has been through, counted. It shows that a run with no violation was not an idle one."""

from collections import Counter

from depute.operations.connection import connection_of


def tally(things):
    counts = Counter(things)
    each = ", ".join(f"{name} {count:,}" for name, count in counts.most_common())
    return f"{counts.total():,} ({each})" if counts else "0"


def figures(arena, faults):
    jobs = connection_of(arena.client).jobs.read([ids[0] for ids in arena.ids.values()])
    deeds, acts = arena.user_ledger.entries, arena.ledger.entries
    return {
        "Kills": tally(faults.kills),
        "Pauses": tally(faults.pauses),
        "Repeated messages": faults.repeats,
        "Repeated submissions": sum(len(ids) - 1 for ids in arena.ids.values()),
        "Jobs": tally(job.failure.kind if job.failure else job.state for job in jobs),
        "Launches": tally(entry["role"] for entry in acts(event="launch")),
        "Alerts before the end": tally(alert.type for job in jobs for alert in job.alerts),
        "Steered": len(acts(event="steered")),
        "Workflows": len(arena.workflows),
        "Results": tally(job.review for job in jobs if job.review),
        "Not landed": tally(job.not_landed.reason for job in jobs if job.not_landed),
        "Asked to mend": len(acts(event="launch", mending=True)),
        "Commands done": tally(entry["command"].split()[0] for entry in deeds(event="answered", code=0)),
        "Commands refused": tally(entry["command"].split()[0] for entry in deeds(event="answered", code=1)),
        "The user's deeds": tally(entry["event"] for entry in deeds() if "command" not in entry),
    }
