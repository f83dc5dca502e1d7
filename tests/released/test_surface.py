"""Today's code offers all that each release did. A recording is never changed to make these pass."""

from pathlib import Path

import pytest
from ruamel.yaml import YAML

from tests.released import surface
from tests.released.compare import losses
from tests.released.record import write
from tests.released.releases import ROOT, VERSIONS, check_out, recorded
from tests.support.realgit import run_git

ACCEPTED = YAML(typ="safe").load(Path(__file__).with_name("accepted.yaml"))


def lost_since(version):
    """A record whose format was raised is converted by its `upgrade`, which tests/formats checks."""
    was = recorded(version)["surface"]
    now = surface.read(ROOT, was["python"])
    same_format = {
        name: each for name, each in was["record"].items() if each["format"] == now["record"][name]["format"]
    }
    return losses(was | {"record": same_format}, now)


def test_nothing_that_was_released_is_gone_or_narrowed():
    lost = {line for version in VERSIONS for line in lost_since(version)}

    assert not lost - ACCEPTED.keys(), "\n".join(["Released, and lost:", *sorted(lost - ACCEPTED.keys())])
    assert ACCEPTED.keys() <= lost, "accepted.yaml lists a difference that no longer exists"


def test_the_first_release_is_recorded_and_the_loss_of_any_entry_is_reported():
    was = recorded("0.1.0")["surface"]
    assert losses(was, was) == []

    for section, entries in was.items():
        assert entries, section
        for name in entries:
            rest = {other: entry for other, entry in entries.items() if other != name}
            assert losses({section: {name: entries[name]}}, {section: rest}) == [f"{section} {name}: is gone"]


def test_the_next_recording_keeps_every_released_import_path():
    """Otherwise it would make public the internal module to which a class has moved."""
    released = {name for version in VERSIONS for name in recorded(version)["surface"]["python"]}

    assert released - set(surface.python.public_names()) == set()


def test_a_recording_reads_back_as_it_was_written(tmp_path):
    release = {"commit": "0" * 40, "surface": {"tool": recorded("0.1.0")["surface"]["tool"], "words": ["no", "1", ""]}}
    write(tmp_path / "release.yaml", release)

    assert YAML(typ="safe").load(tmp_path / "release.yaml") == release


def test_a_clone_without_the_released_commit_says_so(tmp_path):
    run_git(tmp_path, "init")

    with pytest.raises(AssertionError, match=r"lacks the released commit .* git fetch --unshallow"):
        check_out(recorded("0.1.0")["commit"], tmp_path, repository=tmp_path)
