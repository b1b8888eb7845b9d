"""Why a revert needs a person's consent."""

from depute.causes import coded
from depute.formats.text import joined
from depute_worker.workspace.paths import listing


def doubts_about(doubtful: set[str], staying: set[str], beside: set[str]) -> str:
    reasons = []
    if doubtful:
        reasons.append(
            coded(
                "Some of the changes in {paths} may be yours, and not the agent's.",
                code="changes_may_be_yours",
                paths=listing(doubtful),
            )
        )
    if staying:
        reasons.append(
            coded(
                "The changes in {paths} cannot be taken back, since git ignores them.",
                code="ignored_stay",
                paths=listing(staying),
            )
        )
    if beside:
        reasons.append(
            coded(
                "The changes in {paths} are outside the job's folder, and will stay.",
                code="outside_stay",
                paths=listing(beside),
            )
        )
    return joined(reasons, " ", length=4000)
