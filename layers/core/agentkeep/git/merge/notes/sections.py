"""Sections that one side put in another order. A diff would see their lines as deleted and written anew."""

from collections import Counter

from agentkeep.git.merge.notes import syntax

Lines = list[bytes]


def in_one_order(base: Lines, ours: Lines, theirs: Lines) -> tuple[Lines, Lines, Lines]:
    """The three versions with the sections that all have in the order of ours, or of theirs if only it changed that."""
    headings = [
        [line for line in lines if line[:1] == b"#" and syntax.heading_level(line)] for lines in (base, ours, theirs)
    ]
    counts = list(map(Counter, headings))
    was, our_order, their_order = ([h for h in each if all(count[h] == 1 for count in counts)] for each in headings)
    if was == our_order == their_order:
        return base, ours, theirs
    order = their_order if our_order == was else our_order
    return _sorted(base, order), _sorted(ours, order), _sorted(theirs, order)


def _sorted(lines: Lines, order: Lines) -> Lines:
    """A section that is not in `order` stays behind the one above it. The blank lines between sections stay put."""
    known, sections = set(order), [Lines()]
    for line in lines:
        if line in known:
            sections.append([])
        sections[-1].append(line)
    ends = [next(end for end in range(len(each), 0, -1) if not each[end - 1].isspace()) for each in sections[1:]]
    bodies = {each[0]: each[:end] for each, end in zip(sections[1:], ends, strict=True)}
    gaps = (each[end:] for each, end in zip(sections[1:], ends, strict=True))
    return sections[0] + [line for heading, gap in zip(order, gaps, strict=True) for line in bodies[heading] + gap]
