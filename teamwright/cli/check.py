"""`check`: fact-check a file against documents."""

import json
import sys
from dataclasses import replace
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from agents.errors import UsageError
from graphs.run.console import complain, emit, leave
from graphs.run.options import Options
from graphs.run.report import Report
from graphs.run.runner import one_line
from teamwright.cli.options import Encoding, Json, MaxCalls, MaxTokens, Project, User, Verify
from teamwright.cli.piped import DASH, with_piped


def check(
    file: Annotated[
        Path | None, Argument(help="Markdown, text, DOCX, PDF or the like; - is standard input.", readable=False)
    ] = None,
    docs: Annotated[
        list[Path] | None,
        Option("--docs", metavar="PATH", help="A file or folder to check against, and not the library. Repeatable."),
    ] = None,
    project: Project = "default",
    user: User = "default",
    verify: Verify = None,
    encoding: Encoding = "",
    max_calls: MaxCalls = None,
    max_tokens: MaxTokens = None,
    output: Annotated[
        Path | None,
        Option("--output", "-o", metavar="FILE", help="Save a copy with marks, or comments in .docx.", readable=False),
    ] = None,
    overwrite: Annotated[bool, Option("--overwrite", help="Let that copy replace an input file.")] = False,
    cases: Annotated[
        Path | None, Option("--cases", metavar="FILE", help="Verify JSON Lines of texts with their passages instead.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Fact-check a report or draft against documents. Exits with 3 if a sentence is wrong."""
    from tempfile import TemporaryDirectory

    from graphs.factcheck.job import Result, check_cases, check_file

    options = Options(
        docs=docs or (),
        project=project,
        user=user,
        verify=verify,
        encoding=encoding,
        max_calls=max_calls,
        max_tokens=max_tokens,
        output=output,
        overwrite=overwrite,
    )
    if cases:
        if file or docs or output or overwrite:
            raise UsageError("Each of --cases has its own passages. Leave out FILE, --docs, --output and --overwrite.")
        check_cases(cases, options, lambda claims: emit(json.dumps({"claims": claims})))
        leave(0)
    try:
        if not file:
            raise UsageError("Name the file to check, as in `teamwright check report.docx --docs sources`.")
        options = with_piped(options, is_taken=file == DASH)
        with TemporaryDirectory() as folder:
            if options.piped:
                (piped := Path(folder, options.piped[0])).write_bytes(options.piped[1])
                options = replace(options, docs=[*options.docs, piped])
            result = check_file(file, options)
    except Exception as error:
        if as_json:
            emit(Result(error=one_line(error)).to_json())
        raise
    if sys.stdout.isatty() and not as_json:
        from teamwright.cli.terminal import as_shown

        result = replace(result, citations=as_shown(result.citations, chinese=result.chinese))
    emit(result.to_json() if as_json else result.to_text())
    if result.error:
        complain(result.error)
    if sys.stderr.isatty() and (result.usage.model_calls or not result.error):
        from teamwright.cli.terminal import print_summary

        print_summary(Report(usage=result.usage, seconds=result.seconds))
    leave(result.exit_code)
