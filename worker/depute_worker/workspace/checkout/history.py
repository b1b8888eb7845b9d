"""The git objects that checkouts borrow: hard links to the user's, which so outlast a rebase and `git gc`.

No job can write here. There is one store for each set of packs that a repository has had, and it stays for as
long as a conversation has a claim on it. A claim is a hard link too, so the file system counts them.
"""

import hashlib
import os
from contextlib import suppress
from pathlib import Path

from depute.formats.locks import locked_folder
from depute_worker.workspace.disk import remove_tree
from depute_worker.workspace.git.objects import link_objects
from depute_worker.workspace.git.repository import Repository
from depute_worker.workspace.snapshot.shadow import key_of

_CLAIM = "claim"


def claim_objects(stores: Path, claims: Path, repository: Repository) -> list[Path]:
    """The repository's objects of today, and those that the conversation with these claims had before."""
    origins = repository.object_stores()
    packs = sorted(pack.name for origin in origins for pack in origin.glob("pack/*.idx"))
    key = key_of(origins[0])
    store = stores / f"{key}-{hashlib.sha256(ascii(packs).encode()).hexdigest()[:12]}"
    claims.mkdir(mode=0o700, parents=True, exist_ok=True)
    with locked_folder(stores):
        try:
            (store / "pack").mkdir(parents=True, exist_ok=True)
            (store / _CLAIM).touch()
            with suppress(FileExistsError):
                os.link(store / _CLAIM, claims / store.name)
            for origin in origins:
                link_objects(origin, store)
        except OSError:  # Such as another file system. The objects then last as long as the user keeps them.
            # Given the real path, git-lfs would find the user's LFS objects beside it, and hard-link them.
            with suppress(FileExistsError):
                (stores / key).symlink_to(origins[0])
            return [stores / key, *_claimed(stores, claims, key)]
    return _claimed(stores, claims, key)


def _claimed(stores: Path, claims: Path, key: str) -> list[Path]:
    return [
        stores / claim.name for claim in sorted(claims.glob(f"{key}-*")) if (stores / claim.name).is_dir()
    ]


def drop_unclaimed(stores: Path) -> None:
    with locked_folder(stores):
        for claim in stores.glob(f"*-*/{_CLAIM}"):
            if claim.stat().st_nlink == 1:
                remove_tree(claim.parent)
