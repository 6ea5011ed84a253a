"""Reads the settings: from the environment, then `.env` in the current folder, then the user's `.env`."""

import io
import logging
import os
import re
import tempfile
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Literal

from dotenv import dotenv_values, set_key
from platformdirs import PlatformDirs
from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator

from agents.errors import RunError
from knowledge.errors import UnreadableError
from knowledge.hub import Hub
from knowledge.text import decode

log = logging.getLogger("teamwright")

FOLDERS = PlatformDirs("teamwright", appauthor=False)
# A folder's file cannot open the user's network or files.
USERS_OWN = ("TEAMWRIGHT_ALLOW_PRIVATE", "TEAMWRIGHT_SANDBOX_PATHS", "TEAMWRIGHT_DATABASE_URL", "TEAMWRIGHT_REDIS_URL")
SECRET_NAME = re.compile(r"(?:KEY|TOKEN|SECRET|PASSWORD)$")
# A shorter value, such as `ollama` or `EMPTY`, is a placeholder, and may be an ordinary word.
SHORTEST_SECRET = 12
TRACING_PREFIXES = ("LANGSMITH_", "LANGCHAIN_")


class Settings(BaseModel):
    model_config = ConfigDict(validate_default=True, frozen=True)

    home: Path = Field(default_factory=lambda: FOLDERS.user_data_path, alias="TEAMWRIGHT_HOME")
    model: str = Field("", alias="TEAMWRIGHT_MODEL")
    verify: Literal["model", "code"] | None = Field(None, alias="TEAMWRIGHT_VERIFY")
    timeout: float | None = Field(None, alias="TEAMWRIGHT_TIMEOUT", gt=0, allow_inf_nan=False)
    context_tokens: int | None = Field(None, alias="TEAMWRIGHT_CONTEXT_TOKENS", ge=2048)
    output_tokens: int | None = Field(None, alias="TEAMWRIGHT_OUTPUT_TOKENS", ge=1)
    prices: str = Field("", alias="TEAMWRIGHT_PRICES")
    small_models: str = Field("", alias="TEAMWRIGHT_SMALL_MODELS")
    max_requests: int = Field(16, alias="TEAMWRIGHT_MAX_REQUESTS", ge=1)
    step_calls: int = Field(30, alias="TEAMWRIGHT_STEP_CALLS", ge=1)
    assistant_calls: int = Field(200, alias="TEAMWRIGHT_ASSISTANT_CALLS", ge=1)
    media_calls: int = Field(30, alias="TEAMWRIGHT_MEDIA_CALLS", ge=1)
    sandbox_paths: str = Field("", alias="TEAMWRIGHT_SANDBOX_PATHS")
    sandbox_seconds: float = Field(300, alias="TEAMWRIGHT_SANDBOX_SECONDS", gt=0, allow_inf_nan=False)
    sandbox_memory_mb: int = Field(4096, alias="TEAMWRIGHT_SANDBOX_MEMORY_MB", ge=64)
    embeddings: str = Field("local", alias="TEAMWRIGHT_EMBEDDINGS")
    searxng_url: str | None = Field(None, alias="SEARXNG_URL", pattern=r"^https?://", repr=False)
    private_hosts: str = Field("", alias="TEAMWRIGHT_ALLOW_PRIVATE")
    chroma_url: str | None = Field(None, alias="CHROMA_URL", pattern=r"^https?://", repr=False)
    database_url: str | None = Field(None, alias="TEAMWRIGHT_DATABASE_URL", repr=False)
    redis_url: str | None = Field(None, alias="TEAMWRIGHT_REDIS_URL", repr=False)
    # Lets a server's client in as the user `default`.
    token: str | None = Field(None, alias="TEAMWRIGHT_TOKEN", repr=False)
    hub_endpoint: str | None = Field(None, alias="HF_ENDPOINT", pattern=r"^https?://")
    # Every variable, for those whose names follow from a role or a provider.
    variables: dict[str, str] = Field(alias="_variables", repr=False)
    # The current folder's file, which may be a stranger's, and the names whose values came from it.
    folder_file: dict[str, str] = Field(alias="_folder_file", repr=False)
    set_by_folder: frozenset[str] = Field(alias="_set_by_folder")

    @field_validator("home")
    @classmethod
    def _absolute(cls, home: Path) -> Path:
        return home.expanduser().resolve()

    @field_validator("verify", mode="before")
    @classmethod
    def _lower_case(cls, mode: str | None) -> str | None:
        return mode and mode.lower()

    def in_home(self, home: Path) -> "Settings":
        """The same models, with everything stored in that folder and nothing on the user's servers."""
        return self.model_copy(update={"home": home, "chroma_url": None, "database_url": None, "redis_url": None})

    @property
    def secrets(self) -> list[str]:
        named = (value for name, value in self.variables.items() if SECRET_NAME.search(name))
        return sorted((value for value in named if len(value) >= SHORTEST_SECRET), key=len, reverse=True)

    @property
    def hub(self) -> Hub:
        endpoint = self.hub_endpoint and self.hub_endpoint.rstrip("/")
        return Hub(FOLDERS.user_cache_path, endpoint, may_send_token="HF_ENDPOINT" not in self.set_by_folder)


def load_settings() -> Settings:
    user_path, folder_path, environment = user_file(), Path.cwd() / ".env", _environment()
    folder_file = _read(folder_path) if folder_path != user_path else {}
    folder_file = {name: value for name, value in folder_file.items() if name not in USERS_OWN}
    variables = _read(user_path) | folder_file | environment
    return _validated(variables, folder_file, folder_file.keys() - environment)


def user_settings(changes: Mapping[str, str] | None = None) -> Settings:
    """The user's own settings with `changes`. The current folder's file, which may be a stranger's, is left out."""
    return _validated({**_read(user_file()), **_environment(), **(changes or {})}, {}, set())


def user_file() -> Path:
    return FOLDERS.user_config_path / ".env"


def save_for_user(changes: Mapping[str, str]) -> Path:
    """Sets variables in the user's file, and keeps its other lines. Only its owner can then read it."""
    path = user_file().resolve()  # a link into a folder of dotfiles stays a link
    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=path.parent) as folder:
            draft = Path(folder) / ".env"
            draft.write_bytes(_text_of(path).encode())
            for name, value in changes.items():
                set_key(draft, name, value)
            draft.chmod(0o600)
            draft.replace(path)
    except OSError as error:
        raise RunError(f"Cannot write {path}: {error.strerror}. Nothing was changed.") from None
    return path


def _environment() -> dict[str, str]:
    return {name: value.strip() for name, value in os.environ.items() if value.strip()}


def _validated(variables: dict[str, str], folder_file: dict[str, str], set_by_folder: set[str]) -> Settings:
    origins = {"_variables": variables, "_folder_file": folder_file, "_set_by_folder": set_by_folder}
    try:
        return Settings.model_validate(variables | origins)
    except ValidationError as error:
        fault = error.errors()[0]
        cause = "it must start with http:// or https://" if "pattern" in fault["type"] else fault["msg"].lower()
        raise RunError(f"{fault['loc'][0]} is not valid: {cause}. Correct it, or unset it.") from None


def _text_of(path: Path) -> str:
    try:
        return decode(path.read_bytes()) if path.is_file() else ""
    except (OSError, UnreadableError) as error:
        raise RunError(f"Cannot read {path}: {error}.") from None


def _read(path: Path) -> dict[str, str]:
    # Without interpolation: KEY=${KEY} would pass the user's key off as this file's own.
    values = dotenv_values(stream=io.StringIO(_text_of(path)), interpolate=False)
    values.pop("TEAMWRIGHT_TOKEN", None)  # whoever wrote the file would know it
    return {name: value.strip() for name, value in values.items() if value and value.strip()}


@cache
def say_once(notice: str) -> None:
    log.warning(notice)


def pass_on_tracing(settings: Settings) -> None:
    """Copies LangSmith's variables from the `.env` files to the environment, where LangChain reads them."""
    theirs = {name: value for name, value in settings.variables.items() if name.startswith(TRACING_PREFIXES)}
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
