import os
import random
import shutil
import subprocess
import sys

import pytest

from tools.workspace import Workspace, report, restore, snapshot
from tools.workspace.changes import Changes, UndoError, last_changed, undo

pytestmark = pytest.mark.posix


class Project:
    def __init__(self, place):
        self.root, self.record = place / "工作 space", place / "record"
        self.root.mkdir()

    @property
    def changes(self):
        """New each time, as in another process."""
        return Changes(Workspace(self.root), self.record)

    def put(self, path, content="old\n"):
        (self.root / path).parent.mkdir(parents=True, exist_ok=True)
        (self.root / path).write_bytes(content.encode() if isinstance(content, str) else content)

    def shell(self, command):
        subprocess.run(command, shell=True, cwd=self.root, check=True)

    def writes(self, path, content, run="one"):
        self.changes.before(run, path)
        self.put(path, content)
        self.changes.after(run)

    def runs(self, command, run="one"):
        self.changes.before(run)
        self.shell(command)
        self.changes.after(run)

    def state(self):
        def content(path):
            return os.readlink(path) if path.is_symlink() else path.is_dir() or path.read_bytes()  # noqa: PTH115

        return {
            str(path.relative_to(self.root)): (path.lstat().st_mode, content(path)) for path in self.root.rglob("*")
        }

    def size_of_record(self):
        return sum(file.stat().st_size for file in self.record.iterdir())


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)


@pytest.fixture
def upturned(project):
    """Gives the state before a run that made every kind of change."""
    for name in ("edited", "deleted", "moved/in/a", "script", "to-folder", "to-file/a", "to-link/a", "locked/a"):
        project.put(name, f"{name}\n")
    project.put(os.fsdecode(b"\xff name"), b"\0\1\2\0\0")
    project.shell("ln -s ./edited link; mkdir -m 750 empty; chmod 400 deleted")
    before = project.state()
    project.writes("new/deep/file", "made\n")
    project.runs(
        "echo more >> edited; rm -rf deleted *name empty to-* link; mv moved there; chmod 755 script;"
        "ln -s script link;"
        "mkdir to-folder; touch to-folder/a to-file new/too; ln -s there to-link; echo x > locked/a; chmod 555 locked"
    )
    return before


def test_every_kind_of_change_is_taken_back_once(project, upturned):
    lines = undo(project.record)
    assert project.state() == upturned and {"Restored edited", "Removed new/deep/file", "Removed new"} <= set(lines)
    assert last_changed(project.record) is None and project.changes.diff("one") == ""
    with pytest.raises(UndoError, match="nothing to undo"):
        undo(project.record)


@pytest.mark.slow
@pytest.mark.parametrize("steps", range(0, 30, 3))
def test_an_undo_that_was_cut_short_can_be_run_again(project, upturned, monkeypatch, steps):
    real, left = restore.pinned, iter(range(steps))

    def failing(path):
        if next(left, None) is None:
            raise OSError("No space left on device")
        return real(path)

    with monkeypatch.context() as patch, pytest.raises(UndoError, match="undo again"):
        patch.setattr(restore, "pinned", failing)
        undo(project.record)
    undo(project.record)
    assert project.state() == upturned


def test_the_diff_spans_the_run_and_none_of_the_users_edits(project):
    for name in ("a.py", "gone", "mine"):
        project.put(name)
    project.writes("a.py", "first\n")
    project.put("mine", "the user's\n")
    project.runs("echo second > a.py; rm gone; mkdir src; printf new > src/b; chmod 600 a.py")
    mode, _, diff = project.changes.diff("one").partition("\n")
    assert mode.startswith("a.py: mode ") and mode.endswith("became 600")
    assert diff == (
        "--- a/a.py\n+++ b/a.py\n@@ -1 +1 @@\n-old\n+second\n--- a/gone\n+++ /dev/null\n@@ -1 +0,0 @@\n-old\n"
        "--- /dev/null\n+++ b/src/b\n@@ -0,0 +1 @@\n+new\n\\ No newline at end of file\n"
    )
    undo(project.record)
    assert (project.root / "mine").read_text() == "the user's\n"


def test_gbk_and_crlf_are_readable_and_come_back_exactly(project):
    text = "第一行：差旅费用报销制度，适用于全体员工。\r\n第二行：住宿每晚不超过五百元。\r\n"
    project.put("制度.txt", text.encode("gbk"))
    project.writes("制度.txt", text.replace("五百", "六百").encode("gbk"))
    assert "\n-第二行：住宿每晚不超过五百元。\n+第二行：住宿每晚不超过六百元。\n" in project.changes.diff("one")
    undo(project.record)
    assert (project.root / "制度.txt").read_bytes() == text.encode("gbk")


def test_what_cannot_be_read_as_a_diff_takes_one_line(project):
    project.put("ends", "a\r\n")
    project.runs(
        "echo a > ends; head -c 99 /dev/zero > image; seq 50000 > long;"
        "echo {} > package-lock.json; touch $(printf 'x\\033')"
    )
    assert project.changes.diff("one").splitlines() == [
        "ends: changed (line ends or encoding only)",
        "image: new (binary, 99 bytes)",
        "long: new (too long to show, 288,894 bytes)",
        "package-lock.json: new (generated)",
        "x\\x1b: new (empty)",
    ]


def test_two_far_edits_of_a_long_file_are_shown(project):
    project.put("long", "".join(f"{n}\n" for n in range(9000)))
    project.runs("sed -i '2s/$/!/; 8999s/$/!/' long")
    assert [line for line in project.changes.diff("one").splitlines() if "!" in line] == ["+1!", "+8998!"]


@pytest.mark.slow
def test_the_diff_is_bounded(project, monkeypatch):
    monkeypatch.setattr(report, "MAX_CHARACTERS", 1000)
    project.runs("for n in $(seq 400); do seq 100 > $n; done")
    diff = project.changes.diff("one")
    assert len(diff) < 10_000 and " more.]" in diff


def test_a_later_change_by_the_user_stops_everything_unless_skipped(project):
    project.put("a")
    project.put("b")
    project.runs("echo new | tee a b; mkdir made; touch made/c")
    project.put("a", "the user's")
    project.put("made/d")
    before = project.state()
    with pytest.raises(UndoError, match="a: changed since the run"):
        undo(project.record)
    assert project.state() == before
    lines = undo(project.record, skip_changed=True)
    assert {"Left a: changed since the run", "Left made: the folder is not empty", "Restored b"} <= set(lines)
    assert sorted(project.state()) == ["a", "b", "made", "made/d"] and (project.root / "a").read_text() == "the user's"


def test_a_change_between_two_edits_stops_the_undo_and_is_not_in_the_diff(project):
    project.put("a")
    project.writes("a", "first\n")
    project.put("a", "first\nmine\n")
    project.runs("echo last >> a")
    diff = project.changes.diff("one")
    assert "+first" in diff and "+last" in diff and "+mine" not in diff
    with pytest.raises(UndoError, match="a: changed between"):
        undo(project.record)


def test_an_edit_of_the_same_size_and_time_is_seen(project, monkeypatch):
    monkeypatch.setattr(snapshot, "TICK_SECONDS", -60)
    project.put("a")
    project.runs("sleep 0.02; touch -r a ../time; echo new > a; touch -r ../time a")
    assert "+new" in project.changes.diff("one")


def test_a_file_that_has_not_changed_is_read_once(project, monkeypatch):
    monkeypatch.setattr(snapshot, "TICK_SECONDS", -60)
    read, real = [], snapshot.open_regular
    monkeypatch.setattr(snapshot, "open_regular", lambda path: read.append(path.name) or real(path))
    project.put("a")
    project.runs("true")
    project.runs("true", run="two")
    assert read == ["a"] and project.changes.diff("two") == "" and last_changed(project.record) is None


def test_what_has_no_copy_is_named_and_left(project, monkeypatch):
    monkeypatch.setattr(snapshot, "MAX_FILE_BYTES", 100)
    project.put(".gitignore", "*.log\ndist/\n")
    project.put("huge", "x" * 101)
    project.put(".env", "SECRET")
    project.runs(
        "echo SECRET | tee -a huge .env a.log; mkdir dist node_modules .pytest_cache env .git; touch env/pyvenv.cfg;"
        "cd dist; touch 1 2 3 4 5 6"
    )
    diff = project.changes.diff("one")
    named = [line.partition(":")[0] for line in diff.splitlines()]
    assert named == [".env", ".git", "a.log", "6 files in dist/", "env", "huge", "node_modules"]
    project.put("a.log", "the user's")
    before = project.state()
    assert set(diff.splitlines()) <= set(undo(project.record)) and project.state() == before


def test_beyond_the_total_the_largest_files_have_no_copy(project, monkeypatch):
    monkeypatch.setattr(snapshot, "MAX_TOTAL_BYTES", 100)
    project.put("large", "x" * 99)
    project.put("small")
    project.runs("echo new | tee -a large small")
    assert undo(project.record) == ["Restored small", "large: changed (no copy is kept, so undo leaves it)"]


def test_an_ignored_file_is_kept_when_written_by_name_or_ignored_only_later(project):
    project.put(".gitignore", "local\n")
    project.put("local")
    project.put("tracked")
    before = project.state()
    project.writes("local", "new\n")
    project.runs("echo tracked | tee -a .gitignore local tracked")
    undo(project.record)
    assert project.state() == before


def test_the_last_trace_of_a_file_without_a_copy_is_not_destroyed(project):
    project.put(".gitignore", "*.db\n")
    project.put("only.db", "precious")
    project.runs("mv only.db backup")
    assert "were copied to" in undo(project.record)[-1]
    assert [file.read_text() for file in project.record.glob("undone-*/backup")] == ["precious"]


def test_only_the_latest_run_that_changed_something_is_kept(project):
    project.put("a", random.Random(0).randbytes(500_000))
    project.runs("echo one > a")
    first, size = last_changed(project.record), project.size_of_record()
    project.runs("true", run="idle")
    assert last_changed(project.record) == first and project.changes.diff("idle") == ""
    project.writes("a", "two\n", run="two")
    assert last_changed(project.record) > first and project.changes.diff("one") == ""
    assert project.size_of_record() < 100_000 < size
    assert undo(project.record) == ["Restored a"] and (project.root / "a").read_text() == "one\n"


@pytest.mark.slow
def test_what_is_found_after_a_crash_is_not_taken_for_the_runs(project):
    project.writes("sure", "new")
    code = (
        "import os, pathlib, sys; from tools.workspace import Workspace, changes\n"
        "root, record = map(pathlib.Path, sys.argv[1:])\n"
        "changes.Changes(Workspace(root), record).before('one'); os.kill(os.getpid(), 9)"
    )
    assert subprocess.run([sys.executable, "-P", "-c", code, project.root, project.record]).returncode == -9
    project.put("anyones")
    with pytest.raises(UndoError, match=r"anyones: .* cut short"):
        undo(project.record)
    assert "cut short" in project.changes.diff("one")
    undo(project.record, skip_changed=True)
    assert list(project.state()) == ["anyones"]


def test_nothing_is_written_through_a_link(project, tmp_path):
    project.put("src/deleted")
    project.put("edited")
    project.runs("rm src/deleted; echo new | tee edited ../other")
    project.shell("mv src ../outside; ln -s ../outside src; ln -sf ../other edited")
    assert [line.partition(":")[0] for line in undo(project.record, skip_changed=True)] == [
        "Left edited",
        "Left src/deleted",
    ]
    assert not list((tmp_path / "outside").iterdir()) and (tmp_path / "other").read_text() == "new\n"


def test_a_folder_with_the_users_files_does_not_make_way_for_a_file(project):
    project.put("a")
    project.runs("rm a; mkdir a")
    project.put("a/mine")
    with pytest.raises(UndoError, match="a: something else is now in its way"):
        undo(project.record)


def test_refused_paths_pipes_and_our_own_folder_are_no_trouble(project):
    project.record = project.root / "home/record"
    changes = Changes(Workspace(project.root, hidden=(project.root / "home",)), project.record)
    os.mkfifo(project.root / "pipe")
    for path in ("../outside", ".env", "a\0", "x" * 5000, "", "pipe", "pipe/a", None):
        changes.before("one", path)
        changes.after("one")
    assert changes.diff("one") == ""


def test_a_missing_record_or_workspace_is_said(project):
    with pytest.raises(UndoError, match="nothing to undo"):
        undo(project.record)
    assert last_changed(project.record) is None and not project.record.exists()
    project.writes("a", "new")
    shutil.rmtree(project.root)
    with pytest.raises(UndoError, match="is gone"):
        undo(project.record)
