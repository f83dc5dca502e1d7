"""Terminal escape sequences (ECMA-48): as programs write them, and as JSON, source code and logs spell them."""

import re
from array import array
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

_MORE = r"\\{0,7}+"  # each further layer of JSON doubles a backslash
_ESC_NAME = r"(?:u001[bB]|u\{1[bB]\}|x1[bB]|0{0,2}33|[eE])"
_ESC = (
    rf"\x1b|\\{_MORE}{_ESC_NAME}|\^\[|\xe2\x90\x9b|%1[bB]|&#(?:27|x1[bB]);|#033|#x1[bB]|<ESC>|<0x1[bB]>|ESC(?=[\[\](])"
)
_CSI = rf"\x9b|\xc2\x9b|\\{_MORE}(?:u009[bB]|x9[bB]|233)"  # the 8-bit forms of `ESC [`, `ESC ]` and `ESC \`
_OSC = rf"\x9d|\xc2\x9d|\\{_MORE}(?:u009[dD]|x9[dD]|235)"
_ST = rf"\x9c|\xc2\x9c|\\{_MORE}(?:u009[cC]|x9[cC]|234)"
_BELL_OR_SHIFT = rf"\x07|\x0e|\x0f|\^[GNO]|\\{_MORE}(?:(?:u000|x0)[7eEfF]|007|01[67]|a)"

_ANY = f"{_ESC}|{_CSI}|{_OSC}|{_ST}|{_BELL_OR_SHIFT}"
_FORMS = (
    rf"(?:(?:{_ESC})\[|{_CSI})[0-?]*+[ -/]*+[@-~]",  # colours, erasing, moving the cursor
    # A hyperlink or a title. It stops where any other sequence starts, so no byte is read a third time.
    rf"(?:(?:{_ESC})\]|{_OSC})(?:(?!{_ESC}|{_OSC}|{_ST}|{_BELL_OR_SHIFT}).){{0,4096}}+"
    rf"(?={_BELL_OR_SHIFT}|{_ST}|(?:{_ESC})\\)",
    rf"(\\{_MORE}){_ESC_NAME}\1\1(?!{_ESC_NAME}\[)",  # `ESC \`, with its backslash escaped too
    rf"(?:{_ESC})(?:(?!{_ESC})[ -/]{{0,3}}+[0-~]|\\)?",  # character sets, saving the cursor, and the rest
    _ANY,
)
_START = re.compile(_ANY.encode())  # `re` finds this much faster than the whole
_SEQUENCES = re.compile(f"(?:{'|'.join(_FORMS)}){{1,64}}".encode())


@dataclass(frozen=True)
class MappedText:
    """A text with its escape sequences replaced, which can map a position back to the original."""

    text: bytes
    cuts: Sequence[int] = ()  # the positions in `text` that follow a replaced sequence
    shifts: Sequence[int] = (0,)  # how many bytes were lost before the first cut, and by each cut

    def original(self, position: int) -> int:
        return position + self.shifts[bisect_right(self.cuts, position)]

    def last_cut(self, position: int) -> int:
        """The last cut at or before `position`, or 0."""
        index = bisect_right(self.cuts, position)
        return self.cuts[index - 1] if index else 0


def views(content: bytes) -> Iterator[MappedText]:
    """The text as it is; then with a space for each escape sequence; then with none, as a terminal shows it.

    A secret may lie inside a sequence (a hyperlink), between two (a colour), or around some (a part that grep marked).
    No sequence holds a line break, so all have the same lines.
    """
    yield MappedText(content)
    starts, ends = array("q"), array("q")
    position = 0
    while (found := _START.search(content, position)) and (sequence := _SEQUENCES.match(content, found.start())):
        position = sequence.end()
        starts.append(found.start())
        ends.append(position)
    for filler in (b" ", b"") if starts else ():
        text, cuts, shifts = bytearray(), array("q"), array("q", [0])
        position = 0
        for start, end in zip(starts, ends, strict=True):
            text += content[position:start] + filler
            cuts.append(len(text))
            shifts.append(end - len(text))
            position = end
        yield MappedText(bytes(text) + content[position:], cuts, shifts)
