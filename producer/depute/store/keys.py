"""Every Redis key. The Lua scripts see this same table as `K`.

A name that ends in a colon is completed by an id or a name, as its comment says.
"""

from enum import StrEnum

#: The version of everything stored. A release opens earlier ones, and refuses later ones.
FORMAT_VERSION = 2


class Key(StrEnum):
    FORMAT = "depute:format"  # string: FORMAT_VERSION
    COUNTER = "depute:counter"  # string: the last job's number

    # Records. A job's hash has one JSON value for each field; fields that start with _ are the scripts' own.
    JOB = "depute:job:"  # + job id; hash
    EVENTS = "depute:events:"  # + job id; stream
    PATCH = "depute:patch:"  # + job id; string
    FILE = "depute:file:"  # + digest; hash: the `data` of a file or a piece, and how many `jobs` have it
    ALERTS = "depute:alerts"  # stream: every job's alerts, which waiters and notifiers read

    # Archiving, which bounds Redis's memory.
    UNARCHIVED = "depute:unarchived:"  # + machine; sorted set, by number: its ended jobs that are still here
    WEIGHTS = "depute:weights"  # hash: machine -> the bytes that those take; and those of the alerts
    WEIGHED = "depute:weighed"  # string: how far the jobs of format 1 have been weighed
    KEEPERS = "depute:keepers"  # set: the machines that have an archive
    ARCHIVE = "depute:archive:"  # + name of a worker; channel: requests to read its machine's archive

    # Indexes.
    IDS = "depute:ids"  # sorted set, by spelling: for prefixes
    JOBS = "depute:jobs"  # sorted set, by number
    STATE = "depute:state:"  # + state; sorted set, by number
    SEARCH = "depute:search"  # sorted set, by number: the entries that search.py describes
    KEYS = "depute:keys"  # hash: workspace and key -> job id
    ITEMS = "depute:items:"  # + workspace; hash: a backlog's item -> its last job, even once that is removed
    LABELS = "depute:labels"  # hash: workspace and label -> the last job's id
    THREAD = "depute:thread:"  # + a conversation's first job id; sorted set, by number
    BATCH = "depute:batch:"  # + a batch's name; sorted set, by number
    PENDING = "depute:pending"  # sorted set, by number: the last pending job of each conversation
    UNSEEN = "depute:unseen"  # sorted set, by number: jobs whose result no MCP caller has read

    # The queue. Jobs with the same queue and needs wait in one lane, so one look serves for them all.
    ORDER = "depute:order"  # sorted set: every queued job, by rank
    LANE = "depute:lane:"  # + lane; sorted set, by rank
    LANES = "depute:lanes"  # sorted set: lanes, by the rank of their first job
    SHELF = "depute:shelf:"  # + job id; set: lanes that need no look until that job lets go, or moves
    BLOCKED = "depute:blocked"  # hash: lane -> the job in its way, and what they both need
    HOLDS = "depute:holds"  # hash: need -> job id, or the name of an apply or revert
    PARKED = "depute:parked:"  # + queue; sorted set: parked and scheduled jobs, by the time to wake
    AWAITS = "depute:awaits:"  # + job id; set: the unfinished jobs that it waits for
    DEPENDENTS = "depute:dependents:"  # + job id; set: the jobs that wait for it
    LEFTOVERS = "depute:leftovers"  # hash: a job that failed with edits in place -> the last job behind it
    PAUSED = "depute:paused"  # string

    # Workers.
    WORKERS = "depute:workers"  # hash: name -> its description
    EPOCHS = "depute:epochs"  # hash: name -> the one process that may write under that name
    SLOTS = "depute:slots"  # hash: name -> the job that it has claimed
    DEADLINES = "depute:deadlines"  # hash: name -> when it counts as silent
    DOORBELL = "depute:doorbell"  # channel: there may be work
    NEWS = "depute:news"  # channel: a "job" has changed or only made "progress", or a "run" has moved on
    LINE = "depute:line:"  # + name of a worker or an action; channel. Listening shows it alive
    COOLDOWNS = "depute:cooldowns"  # hash: machine and target -> its cool-down
    SPEAKERS = "depute:speakers"  # hash: machine, target and kind of failure -> the job that alerts for all
    RECEIVED = "depute:received"  # hash: machine and project -> the commit and tree that it was last sent
    USAGE = "depute:usage:"  # + day; hash: figure and target -> sum
