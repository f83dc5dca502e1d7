"""Review paths: the globs that name the files which steer an agent, and so change only when a person merges them."""

from collections.abc import Iterable

from agentkeep.rules.globs import alternatives, from_the_root, matches


class ReviewPaths:
    """Matches paths against `review_paths`. Case is ignored, since on many disks `claude.md` is `CLAUDE.md`."""

    def __init__(self, globs: Iterable[str]) -> None:
        rooted = [from_the_root(choice).lower() for glob in globs for choice in alternatives(glob)]
        self._covered = tuple(f"./{glob}{below}" for glob in rooted for below in ("", "/**"))
        ways = (glob.split("/")[:depth] for glob in rooted for depth in range(1, glob.count("/") + 1))
        self._on_the_way = tuple(dict.fromkeys(f"./{'/'.join(way)}" for way in ways if way[-1] != "**"))

    def __bool__(self) -> bool:
        return bool(self._covered)

    def covers(self, path: str, *, link: bool = False) -> bool:
        """Whether a glob names this file, or a folder that it is in.

        A `link` is also covered where a glob names a folder: one at `.claude` would replace `.claude/skills/**`.
        """
        return matches(self._covered, path.lower()) or (link and matches(self._on_the_way, path.lower()))
