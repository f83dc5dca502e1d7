import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agentkeep.rules.formatting import format_json

VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text('a "\\,:[]{}\n é\u00a0', max_size=5),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text('k"{', max_size=2), inner, max_size=3),
)


@settings(derandomize=True, deadline=None, database=None)
@given(VALUES, st.sampled_from([None, 0, "\t"]))
def test_the_layout_is_the_usual_two_spaces(value, indent):
    written = json.dumps(value, ensure_ascii=False, indent=indent).encode()
    assert format_json(written).decode() == json.dumps(value, ensure_ascii=False, indent=2) + "\n"


def test_only_white_space_changes():
    written = b'{"z":1.10,"z":1E400,"a":"\\u00e9","n":%b,"e":[ ]}' % (b"9" * 5000)
    assert format_json(written).translate(None, b" \n") == written.replace(b" ", b"")
    assert format_json(written).count(b"\n") == 7


@pytest.mark.parametrize(
    "content", [b"", b'{"a":}', b"[NaN]", b"[1][2]", b'["\xff"]', b"[" * 99 + b"]" * 99, b"[" * 9999]
)
def test_what_cannot_be_formatted_is_kept_as_it_is(content):
    assert format_json(content) == content
