"""Arguments and options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

Task = Annotated[str, Argument(help="What to do; - reads it from standard input.", show_default=False)]
Thread = Annotated[str | None, Option("--thread", metavar="NAME", help="The conversation to begin or carry on.")]
Latest = Annotated[bool, Option("--continue", help="Carry on the latest thread.")]
Project = Annotated[str, Option("--project", metavar="NAME", help="Projects share no threads or documents.")]
User = Annotated[str, Option("--user", metavar="NAME", help="Whose project it is.")]
Docs = Annotated[
    list[Path] | None, Option("--docs", metavar="PATH", help="A file or folder for this thread only. Repeatable.")
]
Encoding = Annotated[str, Option("--encoding", metavar="NAME", help="Of text files whose bytes do not settle it.")]
Web = Annotated[bool, Option("--web", help="Let research search the web and read pages.")]
Strict = Annotated[bool, Option("--strict", help="Exit with 3 if a check failed.")]
Json = Annotated[bool, Option("--json", help="Print JSON.")]
