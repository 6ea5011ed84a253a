"""The model that `/model` chooses for a chat."""

from contextlib import suppress
from difflib import get_close_matches

from agents.errors import RunError, UsageError
from agents.models.embedded.weights import HUB_NAME, find_weights
from agents.models.profiles import PROFILES, Endpoint
from graphs.config.models import endpoint_for, named_endpoint, provider_and_model
from graphs.config.settings import Settings, load_settings

VARIABLE = "TEAMWRIGHT_MODEL"
DEFAULT = "default"
# These do what a chat model cannot, or take over when it fails, so a switch leaves them.
KEPT = {f"{VARIABLE}_{kind}" for kind in ("VISION", "TRANSCRIBE", "IMAGE", "SPEECH", "FALLBACK")}
LISTING_SECONDS = 3


class ModelChoice:
    def __init__(self, lead: str) -> None:
        self.lead = lead
        # Empty while the settings decide.
        self.name = ""
        self._unlisted, self._seen = "", list[str]()

    def settings(self) -> Settings:
        settings = load_settings()
        if not self.name:
            return settings
        replaced = {name for name in settings.variables if name.startswith(f"{VARIABLE}_")} - KEPT
        variables = {name: value for name, value in settings.variables.items() if name not in replaced}
        return settings.model_copy(update={"model": self.name, "variables": variables | {VARIABLE: self.name}})

    def switch(self, name: str) -> None:
        """Refuses a name that cannot work, with no model call."""
        if name.lower() == DEFAULT:
            self.name = ""
            return
        settings = load_settings()
        try:
            endpoint = named_endpoint("/model", name, settings)
            if endpoint.base_url:
                self._require_listed(name, endpoint)
            elif endpoint.model and (endpoint.model.endswith(".gguf") or not HUB_NAME.fullmatch(endpoint.model)):
                find_weights(endpoint.model, settings.hub)  # a repository is downloaded only when a task needs it
        except RunError as error:
            raise UsageError(str(error).replace("Set /model=", "Give /model ")) from None
        self.name = name
        self._seen.append(name)

    def by_role(self) -> dict[str, str]:
        """The leading role's model, and each that a variable of its own names."""
        settings = self.settings()
        own = sorted(name for name in settings.variables if name.startswith(f"{VARIABLE}_"))
        models = {name.removeprefix(f"{VARIABLE}_").lower(): settings.variables[name] for name in own}
        lead = _name_of(endpoint_for(self.lead, settings))
        if self.lead in models and settings.model:
            models["others"] = settings.model
        return models | {self.lead: lead}

    def names(self) -> list[str]:
        """For completion: those in use or listed so far, and each provider's own."""
        named = []
        with suppress(RunError):
            named = [value for name, value in load_settings().variables.items() if _is_for_chat(name)]
        usual = [f"{name}:{profile.default_model}" for name, profile in PROFILES.items()]
        return [*dict.fromkeys([*named, *self._seen, *usual, DEFAULT])]

    def _require_listed(self, name: str, endpoint: Endpoint) -> None:
        """A provider's list may leave out an alias, so a name that is given twice is taken."""
        if name == self._unlisted or endpoint.model == endpoint.profile.default_model:
            return
        listed, provider = _listed(endpoint), provider_and_model(name)[0]
        self._seen += [f"{provider}:{model}" for model in listed]
        # A server with one model answers to any name.
        if len(listed) > 1 and not {endpoint.model, f"{endpoint.model}:latest"} & {*listed}:
            self._unlisted, nearest = name, get_close_matches(endpoint.model, listed, 1, 0)[0]
            raise UsageError(
                f"{endpoint.address} does not list {endpoint.model}. The nearest is {provider}:{nearest}. "
                "To use it anyway, give the command again."
            )


def _is_for_chat(variable: str) -> bool:
    return variable == VARIABLE or (variable.startswith(f"{VARIABLE}_") and variable not in KEPT)


def _name_of(endpoint: Endpoint) -> str:
    return f"{endpoint.profile.name}:{endpoint.model}".rstrip(":")


def _listed(endpoint: Endpoint) -> list[str]:
    """Empty if the server gives no whole list."""
    import httpx

    with suppress(httpx.HTTPError, httpx.InvalidURL, ValueError, LookupError, TypeError, AttributeError):
        reply = httpx.get(
            f"{endpoint.base_url}/models",
            headers={"Authorization": f"Bearer {endpoint.key}"} if endpoint.key else {},
            timeout=LISTING_SECONDS,
            trust_env=not endpoint.is_loopback,
        ).json()
        return [] if reply.get("has_more") else [one["id"].removeprefix("models/") for one in reply["data"]]
    return []
