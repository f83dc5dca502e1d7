"""Profiles: the sets of defaults and limits that a memory can follow."""

from dataclasses import dataclass
from typing import Literal

from agentkeep.errors import BadConfig


@dataclass(frozen=True)
class Profile:
    """Everything that differs between profiles. Templates are filled with `str.format`."""

    name: str
    mount_folder: str  # below the mount root; takes {id}
    path_in_branch: str  # takes {branch}; "" is the root
    branch_without_id: str  # the part after the prefix; takes {stem}, the workflow file's name
    list_entries_need_id: bool
    obsolete_keys: frozenset[str]  # a warning, where any other unknown key is an error
    default_file_size: int
    largest_patch_limit: int
    patch_measure: Literal["diff", "growth"]
    patch_slack_percent: int
    counted_files: Literal["stored", "changed"]
    unlisted_files: Literal["refuse", "skip"]  # those outside file-glob or allowed-extensions


STANDARD = Profile(
    name="standard",
    mount_folder="repo-memory-{id}",
    path_in_branch="{branch}",
    branch_without_id="default",
    list_entries_need_id=True,
    obsolete_keys=frozenset(),
    default_file_size=10_240,
    largest_patch_limit=102_400,
    patch_measure="diff",
    patch_slack_percent=0,
    counted_files="stored",
    unlisted_files="refuse",
)

GH_AW = Profile(
    name="gh-aw",
    mount_folder="repo-memory/{id}",
    path_in_branch="",
    branch_without_id="{stem}",
    list_entries_need_id=False,
    obsolete_keys=frozenset({"campaign-id"}),
    default_file_size=102_400,
    largest_patch_limit=1_048_576,
    patch_measure="growth",
    patch_slack_percent=20,
    counted_files="changed",
    unlisted_files="skip",
)

PROFILES: dict[str, Profile] = {profile.name: profile for profile in (STANDARD, GH_AW)}


def profile_named(name: str) -> Profile:
    if name not in PROFILES:
        raise BadConfig(f"There is no profile {name[:40]!r}. Use {' or '.join(PROFILES)}.")
    return PROFILES[name]
