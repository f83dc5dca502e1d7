"""Finds invisible Unicode: text that a model reads and a person does not see.

Emoji, Persian, Khmer and right-to-left text need single invisible characters, so those pass. A message takes a run.
"""

import re
from collections.abc import Iterator

from agentkeep.rules.credentials import ThreatMatch

MIN_INVISIBLE_RUN = 8
MIN_SELECTOR_RUN = 4
_NEARBY = 120

_TAGS = r"\U000e0000-\U000e007f"
_SELECTORS = r"\ufe00-\ufe0f\U000e0100-\U000e01ef"
_ZERO_WIDTH = r"\u180e\u200b-\u200d\u2060-\u2064\ufeff"
_DIRECTIONS = r"\u200e\u200f\u202a-\u202e\u2066-\u2069"
_INVISIBLE = _TAGS + _SELECTORS + _ZERO_WIDTH + _DIRECTIONS

_SUSPECT = re.compile(
    rf"[{_INVISIBLE}](?:(?<=[{_ZERO_WIDTH}])(?:[A-Za-z][{_ZERO_WIDTH}]){{{MIN_INVISIBLE_RUN},}}"
    rf"|[{_INVISIBLE}]++|(?<=[{_TAGS}\u202b\u202d\u202e\u2067]))"
)
_TAG = re.compile(f"[{_TAGS}]")
_SELECTOR = re.compile(f"[{_SELECTORS}]")
_CARRIER = re.compile(rf"[{_ZERO_WIDTH}{_SELECTORS}\u200e\u200f]")
_RIGHT_TO_LEFT = re.compile(r"[\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc\U00010800-\U00010fff\U0001e800-\U0001efff]")
_PINNED_NUMBER = re.compile(r"\u202d[\d\s()+./\u2010-\u2015-]{1,40}\u202c")  # as phones copy a telephone number
_FLAG_REGION = re.compile(r"gb[a-z]{3}|(?:us|ca)[a-z]{2}")  # the regions whose flags fonts draw
_FLAG = re.compile(r"(?<=\U0001f3f4)\ufe0f?([\U000e0061-\U000e007a]{4,5})\U000e007f")


def find_hidden_text(text: str, *, runs_only: bool = False) -> Iterator[ThreatMatch]:
    """Each hidden passage. `runs_only` suits binary data, where single ones are chance."""
    for match in _SUSPECT.finditer(text):
        if runs_only and len(match[0]) < MIN_SELECTOR_RUN:
            continue
        if kind := _kind_of_message(match):
            yield ThreatMatch(kind, match.start(), match[0].encode())
        elif not runs_only and _reorders(match):
            # What is hidden is the text that follows: with it, allowing one passage does not allow the next.
            following = text[match.end() : match.end() + _NEARBY].partition("\n")[0].rstrip()
            yield ThreatMatch("a Unicode override that reorders text", match.start(), (match[0] + following).encode())


def without_invisibles(text: str) -> str:
    return re.sub(f"[{_INVISIBLE}]+", "\N{REPLACEMENT CHARACTER}", text)


def _kind_of_message(match: re.Match[str]) -> str | None:
    """The kind of message that a run of invisible characters carries, in words, or None."""
    run = match.string[_end_of_flag(match) : match.end()]
    if _TAG.search(run):
        return "hidden text in Unicode tag characters"
    if len(_SELECTOR.findall(run)) >= MIN_SELECTOR_RUN:
        return "hidden text in Unicode variation selectors"
    if len(_CARRIER.findall(run)) >= MIN_INVISIBLE_RUN:
        return "hidden text in zero-width Unicode characters"
    return None


def _end_of_flag(match: re.Match[str]) -> int:
    """The position after the tags that spell a flag such as Scotland's, or the run's start if there are none."""
    flag = _FLAG.match(match.string, match.start())
    if flag and _FLAG_REGION.fullmatch("".join(chr(ord(tag) - 0xE0000) for tag in flag[1])):
        return flag.end()
    return match.start()


def _reorders(match: re.Match[str]) -> bool:
    """Whether a run holds a bidirectional control that shows text in another order than it is stored."""
    text, run = match.string, match[0]
    if "\u202e" in run:
        return True
    if "\u202d" in run:
        return not _PINNED_NUMBER.match(text, match.start() + run.index("\u202d"))
    opens_right_to_left = "\u202b" in run or "\u2067" in run
    return opens_right_to_left and not _RIGHT_TO_LEFT.search(
        text, max(0, match.start() - _NEARBY), match.end() + _NEARBY
    )
