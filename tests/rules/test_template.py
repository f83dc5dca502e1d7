import pytest

from agentkeep.errors import BadConfig
from agentkeep.rules.template import DataPaths, read_data_paths


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_patterns_are_read_in_order_and_once(encoding):
    text = "name: !Sub ${Stage}\r\ndata_paths:\r\n  - data/*.db\r\n  - ./data/sets/**  # big\r\n  - data/*.db\r\n"
    assert read_data_paths(text.encode(encoding)) == DataPaths(("data/*.db", "./data/sets/**"), ())


@pytest.mark.parametrize(
    "text",
    ["", "data_paths:\n", "data_paths: []", "Resources:\n  A: !GetAtt B.Arn", "{{- if .Values.x }}\n: [", "- a\n- b"],
)
def test_a_template_that_declares_nothing_is_fine(text):
    assert read_data_paths(text.encode()) == DataPaths((), ())


@pytest.mark.parametrize("pattern", ["cache/*.bin", "database/x", "'*.db'", "'{data,out}/x'"])
def test_a_pattern_outside_data_warns_that_export_omits_it(pattern):
    declared = read_data_paths(f"data_paths:\n- {pattern}\n".encode())
    assert declared.patterns == (pattern.strip("'"),)
    assert ["line 2" in each and "export omits" in each for each in declared.warnings] == [True]


@pytest.mark.parametrize("text", ["x: 1\ndata-paths: [data/a]", "agent:\n  data_paths: [data/a]", "\ndataPaths: [a]"])
def test_a_misspelt_or_misplaced_key_gets_a_warning(text):
    (warning,) = read_data_paths(text.encode()).warnings
    assert "line 2" in warning
    assert "Did you mean data_paths" in warning


@pytest.mark.parametrize(
    ("entry", "words"),
    [
        ("/home/developer/data", "is absolute"),
        ("data/../../x", "inside the folder"),
        ("data\\a.db", "backslash"),
        ("'!data/keep'", "exclusion"),
        ('"data/a\\n!.env"', "line break"),
        ("*.db", "quote it"),
        ("{path: data/a}", "not a pattern"),
        ("", "not a pattern"),
        ("''", "names no file"),
        ("12", "not a pattern"),
        ("true", "not a pattern"),
    ],
)
def test_a_bad_entry_is_an_error_with_its_line(entry, words):
    with pytest.raises(BadConfig, match=f"template.yaml, line 3: .*{words}"):
        read_data_paths(f"data_paths:\n  - data/ok\n  - {entry}\n".encode())


def test_a_single_string_is_told_how_to_be_a_list():
    with pytest.raises(BadConfig, match="line 1: data_paths must be a list"):
        read_data_paths(b"data_paths: data/*.db")
