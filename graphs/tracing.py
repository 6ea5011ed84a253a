"""LangSmith reads only the process's environment, so its variables are passed on from the `.env` files."""

import os

from graphs.notices import say_once
from graphs.settings import Settings

PREFIXES = ("LANGSMITH_", "LANGCHAIN_")


def pass_on_tracing(settings: Settings) -> None:
    theirs = {name: value for name, value in settings.variables.items() if name.startswith(PREFIXES)}
    from_folder = theirs.keys() & settings.set_by_folder
    keys = {name for name in theirs if name.endswith("API_KEY")}
    # As with a model's address: a cloned repository must not be able to collect the user's key.
    if any("ENDPOINT" in name for name in from_folder) and not keys <= from_folder:
        say_once("This folder's .env names a LangSmith address, and the key is from elsewhere, so it is not used.")
        theirs = {name: value for name, value in theirs.items() if name not in from_folder}
    elif any("TRACING" in name and theirs[name].lower() == "true" for name in from_folder):
        say_once("This folder's .env turns LangSmith tracing on: prompts and replies are sent there.")
    for name, value in theirs.items():
        os.environ.setdefault(name, value)
