"""What may be found in a mount, and what may happen to it."""

import shutil

import pytest

pytestmark = pytest.mark.local_only


def test_what_git_cannot_hold_is_refused_at_once_and_the_rest_is_held(runs, tmp_path):
    runs("echo 1 > was-a-file.md")
    script = f"""
        echo 1 > good.md; printf %020000d 0 > long.md; ln -sf {tmp_path} was-a-file.md; mkfifo pipe
        mkdir -p sub/.git; echo 1 > sub/.git/config; echo 1 > "$(printf 'caf\\351')"; truncate -s 50G huge.md"""
    refused = runs.json(script, exits=65)["memories"][0]

    named = {violation["path"] for violation in refused["violations"]} - {None}
    assert named == {"was-a-file.md", "pipe", "sub/.git", "caf\\udce9", "huge.md", "long.md"}
    assert [each["paths"] for each in runs.held()] == [["good.md", "long.md"]]
    assert runs("ls -A; cat was-a-file.md").stdout == "was-a-file.md\n1\n"
    assert runs.aside() >= {"pipe", "sub/.git/config", "huge.md"}


@pytest.mark.slow
@pytest.mark.parametrize("ending", ["", "ln -s .. repo-memory-default"])
def test_a_mount_that_the_command_removed_is_not_a_deletion(runs, ending):
    runs("echo 1 > a.md")

    assert "is gone" in runs(f"cd ..; rm -r repo-memory-default; {ending}", exits=65).stderr
    assert (runs.stored(), runs.held()) == ({"a.md": "1\n"}, [])


@pytest.mark.slow
def test_a_mount_that_was_cleared_between_runs_is_filled_again(runs):
    runs("echo 1 > a.md; echo 2 > b.md")
    (runs.mount / "a.md").unlink()
    assert runs("cat *").stdout == "1\n2\n"

    runs.command("memory", "checkout", "--agent", "scout", "--mount-root", runs.root)
    shutil.rmtree(runs.mount)
    assert (runs("cat *").stdout, runs.held()) == ("1\n2\n", [])


def test_somebody_elses_files_are_moved_aside_and_never_sent(runs, memory):
    memory.save({"same.md": "1\n", "notes.md": "ours\n"}, base=None, wait=True)
    runs.mount.mkdir(parents=True)
    for name, text in {"same.md": "1\n", "notes.md": "theirs\n", "taxes.txt": "private\n"}.items():
        (runs.mount / name).write_text(text)

    done = runs("cat *")
    assert (done.stdout, "taxes.txt" in done.stderr) == ("ours\n1\n", True)
    assert (runs.aside(), runs.held()) == ({"notes.md", "taxes.txt"}, [])


@pytest.mark.slow
def test_a_mount_passes_between_agents_and_repositories_without_mixing_them(runs, host):
    other = host.create("acme/other", {"README.md": "Other\n"})
    runs("echo 1 > a.md")
    with runs.started("echo 2 > unsaved.md; echo ready; sleep 600") as process:
        process.kill()
        process.communicate(timeout=60)

    assert runs("ls; echo 3 > b.md", "--agent", "second", "--repo", other.url).stdout == ""
    assert [(each["agent"], each["paths"]) for each in runs.held()] == [("scout", ["unsaved.md"])]
    assert runs("ls", "--agent", "second").stdout == "a.md\n"
    assert list(other.files("memory/default")) == ["memory/default/b.md"]


@pytest.mark.slow
def test_two_saves_from_one_mount_revert_and_double_nothing_of_anothers(runs, memory, tmp_path):
    folder = tmp_path / "notes"
    runs.command("memory", "checkout", folder, "--agent", "scout")
    (folder / "log.jsonl").write_text("1\n")
    runs.command("memory", "save", folder)
    memory.save({"log.jsonl": "1\n2\n", "theirs.md": "kept\n"}, base=memory.checkout()["commit"])

    for row in ("3\n", "4\n"):
        with (folder / "log.jsonl").open("a") as log:
            log.write(row)
        runs.command("memory", "save", folder, "-m", "Add a row")
    assert runs.stored() == {"log.jsonl": "1\n2\n3\n4\n", "theirs.md": "kept\n"}
    assert (folder / "theirs.md").read_text() == "kept\n"


@pytest.mark.slow
def test_a_checkout_by_hand_takes_files_out_of_a_folder_only_with_force(runs, memory, tmp_path):
    folder = tmp_path / "notes"
    folder.mkdir()
    (folder / "mine.md").write_text("1\n")
    checkout = ("memory", "checkout", folder, "--agent", "scout")
    assert "not empty" in runs.command(*checkout, exits=2).stderr
    assert "not a checkout" in runs.command("memory", "save", folder, exits=2).stderr
    runs.command(*checkout, "--force")

    (folder / "draft.md").write_text("2\n")
    assert "draft.md" in runs.command(*checkout, exits=65).stderr
    runs.command(*checkout, "--force")
    assert [each["paths"] for each in runs.held()] == [["draft.md"]]
    assert [path.name for path in tmp_path.glob("notes.aside-*/*")] == ["mine.md"]


@pytest.mark.slow
def test_history_is_read_and_reverted_by_command(runs, memory):
    first = memory.save({"a.md": "alpha\n"}, base=None, message="Start")["commit"]
    second = memory.save({"a.md": "alpha\nbeta\n"}, base=first)["commit"]

    def said(*arguments):
        return runs.command("memory", *arguments, "--agent", "scout").stdout

    assert "Start" in said("log").splitlines()[2]
    assert said("show", "a.md", "--commit", first[:8]) == "alpha\n"
    assert said("show").split()[-2:] == ["11", "a.md"]
    assert "+beta\n" in said("diff")
    assert said("search", "beta") == "a.md:2:beta\n"
    said("revert", second[:8])
    assert runs.stored() == {"a.md": "alpha\n"}
    assert "pushed" in said("status")
