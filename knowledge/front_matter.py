"""The YAML or TOML settings at the top of a Markdown file."""

import re
import tomllib

from knowledge.errors import UnreadableError

CLOSED = re.compile(
    r"(?:---[ \t]*\n(?P<yaml>.*?)^(?:---|\.\.\.)|\+\+\+[ \t]*\n(?P<toml>.*?)^\+\+\+)[ \t]*$", re.S | re.M
)
# A text may also begin with a horizontal rule, which no setting follows.
OPENED = re.compile(r"""---[ \t]*\n(?:#.*\n)*["']?[\w.-]+["']?[ \t]*:|\+\+\+[ \t]*\n""")


def find(text: str) -> re.Match[str] | None:
    found = CLOSED.match(text)
    return found if found and (OPENED.match(text) or "\n\n" not in re.sub(r"\n\n(?=[\w-]+:\s)", "", found[0])) else None


def check(text: str) -> None:
    import yaml

    if not (found := find(text)):
        if OPENED.match(text):
            raise UnreadableError(f"its front matter is opened on line 1 and never closed; end it with {text[:3]}")
        return
    # The first line is put back, so that line numbers are the file's.
    try:
        if found["yaml"] is None:
            tomllib.loads("\n" + found["toml"])
        else:
            yaml.compose("\n" + found["yaml"], yaml.SafeLoader)
    except yaml.MarkedYAMLError as error:
        line = f" on line {mark.line + 1}" if (mark := error.context_mark or error.problem_mark) else ""
        raise UnreadableError(f"its front matter is not valid YAML{line} ({error.problem})") from None
    except (yaml.YAMLError, tomllib.TOMLDecodeError, RecursionError) as error:
        language = "TOML" if found["yaml"] is None else "YAML"
        raise UnreadableError(f"its front matter is not valid {language} ({str(error).splitlines()[0]})") from None
