import asyncio
import codecs
import json
import os
import re
import sys
from dataclasses import replace

import pytest
from mcp import ClientSession, StdioServerParameters, stdio_client

from tools.loop import wait_for
from tools.mcp.builtin import builtin_tools
from tools.policy import policy_of
from tools.workspace import Workspace, search
from tools.workspace.disk import open_regular
from tools.workspace.edits import preview

CHINESE = "第一行：差旅费用报销制度，适用于全体员工。\n第二行：住宿每晚不超过五百元。\n"
CHINESE += "第三行：请在出差结束后十天内提交发票。\n"
FORMS = [
    (b"", "utf_8", "\n"),
    (b"", "utf_8", "\r"),
    (codecs.BOM_UTF8, "utf_8", "\r\n"),
    (b"", "gbk", "\r\n"),
    (codecs.BOM_UTF16_LE, "utf_16_le", "\r\n"),
    (codecs.BOM_UTF16_BE, "utf_16_be", "\n"),
]


@pytest.fixture
def space(tmp_path):
    return Workspace(tmp_path / "工作 space")


def put(path, content=""):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


async def ask(space, name, **arguments):
    tool = next(tool for tool in await builtin_tools("files", space) if tool.name == name)
    return await tool.ainvoke({"type": "tool_call", "id": "1", "name": name, "args": arguments})


def call(space, name, **arguments):
    return wait_for(ask(space, name, **arguments))


def refusal(space, name, **arguments):
    reply = call(space, name, **arguments)
    assert reply.status == "error"
    return reply.text


def test_the_first_write_makes_the_workspace_and_names_its_file(space):
    assert "empty" in call(space, "list_directory").text and not space.root.exists()
    reply = call(space, "write_file", path="src/hi.py", content="print(1)")
    assert reply.artifact["structured_content"] == {"files": [str(space.root / "src/hi.py")]}
    assert call(space, "list_directory", path="src").text == "hi.py (8 bytes)"


def test_schemas_are_short_and_say_which_tools_only_read(space):
    tools = wait_for(builtin_tools("files", space))
    assert not re.search("title|anyOf", json.dumps([tool.args_schema for tool in tools]))
    assert {tool.name for tool in tools if policy_of(tool).effect != "reads"} == {"write_file", "edit_file"}


def test_wrong_arguments_are_named(space):
    text = refusal(space, "read_file", file="a", offset="far")
    usage = "read_file(path, line, lines, offset)"
    assert all(part in text for part in ("`path` is missing", "`file` is unknown", "integer", usage))
    put(space.root / "a", "abc")
    assert [call(space, "read_file", path="a", offset=offset).text for offset in ("1", None)] == ["bc", "abc"]


@pytest.mark.parametrize("encoding", ["utf_8", "gbk", "utf_16"])
def test_pages_add_up_to_the_file(space, encoding):
    put(space.root / "long.txt", (CHINESE * 500).encode(encoding))
    pages = [call(space, "read_file", path="long.txt").text]
    while more := re.search(r"\n\[.*offset=(\d+)\.\]$", pages[-1]):
        pages[-1:] = pages[-1][: more.start()], call(space, "read_file", path="long.txt", offset=int(more[1])).text
    assert len(pages) == 3 and "".join(pages) == CHINESE * 500


@pytest.mark.slow
@pytest.mark.parametrize(("mark", "encoding", "end"), FORMS)
def test_a_hit_is_read_by_its_line_number(space, mark, encoding, end):
    # A form feed and U+2028 end a line for str.splitlines, and for no editor.
    odd = "page\fbreak" + "\u2028" * (encoding != "gbk")
    put(space.root / "a.txt", mark + f"{CHINESE * 20}{odd}\n\n针 needle\nlast".replace("\n", end).encode(encoding))
    assert call(space, "search_files", pattern="needle").text == "a.txt:63: 针 needle"
    read = [call(space, "read_file", path="a.txt", line=at, lines=n).text for at, n in ((63, 1), (62, 9), (65, 1))]
    assert read == [
        "针 needle\n[Line 63. Continue with line=64.]",
        "\n针 needle\nlast\n[Lines 62-64. The file ends here.]",
        "[The file ends at line 64.]",
    ]


@pytest.mark.parametrize(
    ("arguments", "text"),
    [
        ({"lines": 2}, "a\nb\n[Lines 1-2. Continue with line=3.]"),
        ({"line": 0, "lines": "1", "offset": 0}, "a\n[Line 1. Continue with line=2.]"),
        ({"line": 3}, "c\n[Line 3. The file ends here.]"),
        ({"line": 4}, "[The file ends at line 3.]"),
        ({"line": 10**30, "lines": 10**30}, "[The file ends at line 3.]"),
        ({"offset": 2, "lines": 1}, "b\n[Line 2. Continue with line=3.]"),
        ({"offset": 9}, "[The file ends at offset 6.]"),
        ({"line": -1}, "line, lines and offset cannot be negative: they count from the start of the file."),
        ({"line": 2, "offset": 1}, "Give line or offset, not both."),
    ],
)
def test_lines_at_the_edges(space, arguments, text):
    put(space.root / "a", "a\nb\nc\n")
    assert call(space, "read_file", path="a", **arguments).text == text


def test_many_lines_or_a_long_one_stay_within_a_page(space):
    put(space.root / "a", "short\n" * 3000 + "x" * 2_500_000 + "\nend\n")
    assert call(space, "read_file", path="a", line=2, lines=9999).text.endswith("2-2001. Continue with line=2002.]")
    assert call(space, "read_file", path="a", line=3000, lines=2).text == "short\n[Line 3000. Continue with line=3001.]"
    long = call(space, "read_file", path="a", line=3001, lines=1).text
    assert long == "x" * 12_000 + "\n[Line 3001 goes on. Continue with offset=30000.]"
    assert call(space, "read_file", path="a", line=3002).text == "end\n[Line 3002. The file ends here.]"


@pytest.mark.slow
def test_a_search_keeps_to_its_path(space, tmp_path):
    for name in ("src/a.py", "src/a.log", "docs/a.md", "build/a.js", "node_modules/x/a.js", "../results/a", "../b"):
        put(space.root / name, "needle")
    put(space.root / ".gitignore", "*.log\nbuild/\n"), put(space.root / "src/.env", "needle")
    put(space.root / "many", "pin\n" * 30)
    space = replace(space, readable=(tmp_path / "results",))

    def found(path, pattern="needle"):
        return call(space, "search_files", pattern=pattern, path=path).text

    assert found("src") == found("./src/") == found("src/a.py") == "src/a.py:1: needle"
    assert [found(path) for path in ("build", "node_modules")] == [
        "build/a.js:1: needle",
        "node_modules/x/a.js:1: needle",
    ]
    assert found("../results") == f"{(tmp_path / 'results/a').as_posix()}:1: needle"
    assert found("src", "src").startswith("No matches") and found("src", "*.py") == "src/a.py"
    assert len(found("many", "pin").splitlines()) == 30
    for path, cause in {"..": "outside", "../b": "outside", "src/.env": "hidden", "scr": "does not exist"}.items():
        assert cause in refusal(space, "search_files", pattern="needle", path=path)


def test_a_huge_file_is_not_loaded(space):
    huge = put(space.root / "huge.log", b"x" + (CHINESE * 10_000).encode("gbk"))
    os.truncate(huge, 1 << 38)
    assert call(space, "read_file", path="huge.log").text.startswith("x" + CHINESE)
    assert "over 20 MB" in refusal(space, "edit_file", path="huge.log", old="x", new="y")


@pytest.mark.posix
def test_what_is_no_text_is_named(space):
    put(space.root / "picture.png", b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0\0\1" + bytes(range(256)) * 4)
    os.mkfifo(space.root / "pipe")
    assert "binary" in call(space, "read_file", path="picture.png").text
    assert "folder" in refusal(space, "read_file", path=".")
    assert "does not exist" in refusal(space, "read_file", path="missing")
    assert "pipe, socket" in refusal(space, "read_file", path="pipe")
    assert "pipe, socket" in refusal(space, "write_file", path="pipe", content="")
    assert call(space, "search_files", pattern="IHDR").text.startswith("No matches")


@pytest.mark.parametrize(("mark", "encoding", "end"), FORMS)
@pytest.mark.posix
def test_a_file_keeps_its_form(space, mark, encoding, end):
    def stored(text):
        return mark + text.replace("\n", end).encode(encoding)

    file = put(space.root / "a.txt", stored(CHINESE))
    file.chmod(0o751)
    assert call(space, "read_file", path="a.txt").text == CHINESE
    assert call(space, "search_files", pattern="五百元。$").text.startswith("a.txt:2: 第二行")
    call(space, "edit_file", path="a.txt", old="五百元。\n第三行", new="六百元。\n\n末行")
    assert file.read_bytes() == stored(CHINESE.replace("五百元。\n第三行", "六百元。\n\n末行"))
    call(space, "write_file", path="a.txt", content="新的\n内容\n")
    assert (file.read_bytes(), file.stat().st_mode & 0o777) == (stored("新的\n内容\n"), 0o751)
    assert list(space.root.iterdir()) == [file]


def test_an_edit_leaves_mixed_line_ends_and_stray_bytes_alone(space):
    before = CHINESE.encode() + b"a\r\n\xff b\nc\r"
    file = put(space.root / "a", before)
    call(space, "edit_file", path="a", old="b", new="B")
    assert file.read_bytes() == before.replace(b" b", b" B")


@pytest.mark.parametrize(
    ("old", "advice"),
    [("total = 1", "lines 1 and 3"), ("aa", "more than once"), ("\treturn totl", "'    return total'"), ("", "empty")],
)
def test_an_edit_that_does_not_match_once_says_how_to_mend_it(space, old, advice):
    file = put(space.root / "a.py", text := "total = 1\naaa\ntotal = 1\n    return total\n")
    assert advice in refusal(space, "edit_file", path="a.py", old=old, new="x") and file.read_text() == text


def test_text_that_the_encoding_cannot_hold_is_never_mangled(space):
    file = put(space.root / "a", "Le café est très chaud, déjà prêt à être servi.".encode("cp1252"))
    assert "cannot hold" in refusal(space, "edit_file", path="a", old="chaud", new="热")
    assert "now UTF-8" in call(space, "write_file", path="a", content="热").text and file.read_text() == "热"


@pytest.mark.slow
def test_edits_at_the_same_time_are_all_kept(space):
    file = put(space.root / "a", "".join(f"<{n}>" for n in range(20)))

    async def edit_all():
        await asyncio.gather(*(ask(space, "edit_file", path="a", old=f"<{n}>", new=".") for n in range(20)))

    wait_for(edit_all())
    assert file.read_text() == "." * 20


@pytest.mark.parametrize(
    "path",
    [
        "../private/keys",
        "OUTSIDE/keys",
        "out/keys",
        "loop/../out/keys",
        ".env",
        "a/.ENV.local",
        "link",
        "twin",
        "home/x",
    ],
)
@pytest.mark.posix
def test_what_is_outside_or_hidden_can_be_neither_read_nor_written(space, tmp_path, path):
    files = [put(space.root / name, "SECRET") for name in ("../private/keys", ".env", "a/.ENV.local", "home/x")]
    for name, target in {"out": "../private", "loop": "loop", "link": ".env"}.items():
        (space.root / name).symlink_to(target)
    (space.root / "twin").hardlink_to(space.root / ".env")
    space, path = replace(space, hidden=(space.root / "home",)), path.replace("OUTSIDE", str(tmp_path / "private"))
    said = refusal(space, "read_file", path=path) + refusal(space, "write_file", path=path, content="x")
    said += call(space, "search_files", pattern="SEC").text + preview(
        space, "write_file", {"path": path, "content": ""}
    )
    assert "SECRET" not in said and {file.read_text() for file in files} == {"SECRET"}
    assert not re.search("home|env", call(space, "list_directory").text)


@pytest.mark.skipif(sys.platform != "linux", reason="only there can a sandboxed command run meanwhile")
def test_a_folder_swapped_for_a_link_after_the_check_is_noticed(space, tmp_path):
    cleared = space.locate("docs/keys")
    space.root.mkdir()
    (space.root / "docs").symlink_to(put(tmp_path / "private/keys").parent)
    with pytest.raises(ValueError, match="changed"):
        open_regular(cleared)


@pytest.mark.parametrize("path", [".env.example", ".env.local.template", ".env/bin/activate", ".envrc", ".git/config"])
def test_lookalikes_and_protected_paths_are_not_refused(space, path):
    call(space, "write_file", path=path, content="text")
    assert call(space, "read_file", path=path).text == "text"


def test_a_readable_folder_is_only_read_even_inside_a_hidden_one(space):
    saved = put(space.root / "home/scratch/result", "saved")
    space = replace(space, readable=(saved.parent,), hidden=(space.root / "home",))
    assert call(space, "read_file", path=str(saved)).text == "saved"
    assert "read-only" in refusal(space, "write_file", path=str(saved), content="")
    inside = Workspace(saved.parent, readable=(saved.parent,), hidden=space.hidden)
    assert call(inside, "write_file", path="result", content="").status == "success"


@pytest.mark.posix
def test_protected_paths_are_known_by_any_name(tmp_path):
    root = tmp_path / ".claude/project"
    put(root / ".git/config")
    (root / "alias").symlink_to(".git")
    (root / ".mcp.json").symlink_to("real.json")
    space = Workspace(root, protected=(root / "servers.json",))
    protected = [".mcp.json", "a/b/.Agents/x", "alias/hooks/x", "real.json", "a/../servers.json", str(root / ".git")]
    assert [path for path in protected if not space.is_protected(path)] == []
    assert not any(map(space.is_protected, ["a.py", ".gitignore", ".github/x", "../.git/config", "\0"]))


def test_search_takes_text_regexes_and_names_and_skips_what_is_ignored(space):
    for name in ("src/app.py", "node_modules/x.js", "dist/x.js", "env/lib/x.py", "x.log"):
        put(space.root / name, "import os\nTotal(a[0])\n")
    put(space.root / "env/pyvenv.cfg")
    put(space.root / ".gitignore", "dist/\n*.log\n")
    for pattern in ("total", "Total(a[0])", "Total(", r"^T\w+\("):
        assert call(space, "search_files", pattern=pattern).text == "src/app.py:2: Total(a[0])"
    assert {call(space, "search_files", pattern=pattern).text for pattern in ("*.py", "app")} == {"src/app.py"}


@pytest.mark.parametrize(
    ("pattern", "names"),
    [
        ("test_*.py", "src/test_a.py"),
        ("**/test_*.py", "src/test_a.py"),
        ("src/**/*.py", "src/test_a.py src/deep/b.py"),
        ("b*.py", "src/deep/b.py"),
        ("readme*", "README.md"),
        (r"test_\w*\.py$", "src/test_a.py"),
    ],
)
def test_a_glob_finds_names_at_any_depth(space, pattern, names):
    for name in ("README.md", "bin/a.py", "src/test_a.py", "src/deep/b.py"):
        put(space.root / name)
    assert call(space, "search_files", pattern=pattern).text.split() == names.split()


@pytest.mark.slow
def test_search_is_bounded(space, monkeypatch):
    for n in range(20):
        put(space.root / f"{n}.txt", ("a" * 5000 + "!\n") * 20)
    text = call(space, "search_files", pattern="aaa").text
    assert len(text) < 12_000 and "Narrow" in text
    monkeypatch.setattr(search, "SECONDS", 0.1)
    assert "Stopped" in call(space, "search_files", pattern="(a|aa)+$").text


def test_a_preview_is_the_diff_and_changes_nothing(space):
    file = put(space.root / "a", text := "".join(f"line {n}\r\n" for n in range(1, 30)))
    diff = preview(space, "edit_file", {"path": "a", "old": "line 20\n", "new": "\x1b[2Knew\n"})
    assert "@@ -17,7 +17,7 @@\n line 17\n line 18\n line 19\n-line 20\n+\\x1b[2Knew\n line 21\n" in diff
    assert "+hello\n" in preview(space, "write_file", {"path": "new", "content": "hello"})
    assert "-gone\n+back\n" in preview(space, "edit_file", {"path": "a", "old": "gone\n", "new": "back\n"})
    assert "old, new" in preview(space, "edit_file", {"path": "a", "old": None})
    assert file.read_bytes() == text.encode() and list(space.root.iterdir()) == [file]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("module", "tool", "arguments"),
    [("files", "read_file", {"path": "a"}), ("run", "run_command", {"command": "cat a"})],
)
def test_the_servers_run_over_stdio(space, module, tool, arguments):
    put(space.root / "a", "forty-two")

    async def over_stdio():
        command = ["-P", "-m", f"tools.servers.{module}", str(space.root)]
        server = StdioServerParameters(command=sys.executable, args=command)
        async with stdio_client(server, sys.__stderr__) as streams, ClientSession(*streams) as session:
            await session.initialize()
            return await session.call_tool(tool, arguments)

    assert "forty-two" in asyncio.run(over_stdio()).content[0].text
