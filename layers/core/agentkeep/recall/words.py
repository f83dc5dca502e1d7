"""How text and queries become words. SQLite's tokenizer splits and stems; this adds what it lacks."""

import re
import unicodedata
from itertools import pairwise

TOKENIZER = "porter unicode61 remove_diacritics 2 categories 'L* N* Co M*'"
MAX_TERMS = 64

_ACCENTS = re.compile("[\u0300-\u036f\ufe00-\ufe0f]")
# Thai, Lao, Myanmar, Khmer, kana, Han and Hangul: scripts in which spaces do not mark off every word.
_UNSPACED = (
    "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3041-\u30fa\u30fc-\u30ff"
    "\u3005\u3400-\u9fff\U00020000-\U000323af\uac00-\ud7a3"
)
_ONE_UNSPACED = re.compile(f"[{_UNSPACED}]")
_RUN_OF_UNSPACED = re.compile(f"([{_UNSPACED}]+)")
_STROKES = str.maketrans("\u0142\u00f8\u0111\u0127\u0131", "lodhi")  # letters that Unicode does not take apart
_JOINERS = "_.-/@"
_CONTRACTION = re.compile(r"(?<=\w)['\u2019](?:s|t|d|m|re|ve|ll)\b")
# English function words. They are indexed, and left out of a query that has any other word.
_COMMON = frozenset(
    """a about after all also am an and any are as at be been before being both but by can could did do does doing for
    from had has have having he her here hers him his how i if in into is it its me my of on or our ours she should so
    some such than that the their them then there these they this those to us was we were what when where which while
    who whom whose why will with would you your""".split()  # noqa: SIM905 (a list would take a page)
)


def indexed(text: str) -> str:
    """The text as the tokenizer is given it: without accents, and with each character of an unspaced script a word."""
    return text if text.isascii() else _ONE_UNSPACED.sub(r" \g<0> ", _folded(text))


def terms(query: str) -> list[str]:
    """The words and phrases to look for, any of which makes a match. They hold only letters, digits and spaces.

    Words that are joined, as in `retry_count` or `notes.md`, form a phrase. Among other words, its parts count too.
    """
    spaced = _RUN_OF_UNSPACED.sub(r" \1 ", _CONTRACTION.sub("", _folded(query)))
    joined = [parts for piece in _split(spaced, keeping=_JOINERS) if (parts := _split(piece))]
    found: list[str] = []
    for parts in joined:
        if _ONE_UNSPACED.match(parts[0]):  # most of its words have two characters, and nothing says where they start
            found += [" ".join(pair) for pair in pairwise("".join(parts))] or parts
        else:
            found += [" ".join(parts), *(parts if joined[1:] else ())]
    return list(dict.fromkeys([term for term in found if term not in _COMMON] or found))[:MAX_TERMS]


def _folded(text: str) -> str:
    return unicodedata.normalize("NFC", _ACCENTS.sub("", unicodedata.normalize("NFKD", text).casefold())).translate(
        _STROKES
    )


def _split(text: str, keeping: str = "") -> list[str]:
    return "".join(each if unicodedata.category(each)[0] in "LNM" or each in keeping else " " for each in text).split()
