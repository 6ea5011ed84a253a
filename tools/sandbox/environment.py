"""The variables that a run gets. Nothing of the user's is passed on unless it is named here."""

import os
import re
import sys
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

from tools.sandbox.toolchains import Toolchains, is_within

FIXED = {
    "LANG": "C.UTF-8" if sys.platform == "linux" else "en_US.UTF-8",
    "TERM": "dumb",
    "NO_COLOR": "1",
    # Keeps test runners out of watch mode, and installers from asking.
    "CI": "1",
    "PYTHONUTF8": "1",
    "PYTHONUNBUFFERED": "1",
    "PYTHONDONTWRITEBYTECODE": "1",
    "MPLBACKEND": "Agg",
    "PIP_DISABLE_PIP_VERSION_CHECK": "1",
    "UV_LINK_MODE": "copy",
    "npm_config_update_notifier": "false",
}
PASSED = {"TZ", "JAVA_HOME", "GOROOT", "RUSTUP_HOME", "PYENV_ROOT", "SYSTEMROOT", "SYSTEMDRIVE", "COMSPEC", "PATHEXT"}
CERTIFICATES = {
    *("SSL_CERT_FILE", "SSL_CERT_DIR", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "GIT_SSL_CAINFO", "CARGO_HTTP_CAINFO"),
    *("NODE_EXTRA_CA_CERTS", "PIP_CERT", "NPM_CONFIG_CAFILE"),
}
ADDRESSES = {
    *("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY", "GOPROXY"),
    *("PIP_INDEX_URL", "PIP_EXTRA_INDEX_URL", "PIP_TRUSTED_HOST", "PIP_PROXY", "UV_INDEX_URL", "UV_DEFAULT_INDEX"),
    *("NPM_CONFIG_REGISTRY", "NPM_CONFIG_PROXY", "NPM_CONFIG_HTTPS_PROXY", "COREPACK_NPM_REGISTRY"),
}
SETTING = re.compile(r"^([\w-]+)[ \t]*[=:]\s*[\"']?([^\s\"']+)[\"']?[ \t]*$", re.MULTILINE)
# Some registries put the token in the path.
TOKEN = re.compile(r"(?=[\w-]*\d)[\w-]{20,}|[A-Za-z0-9]{16,}")


def base_variables(variables: Mapping[str, str], home: Path) -> dict[str, str]:
    passed = {name: value for name, value in variables.items() if name.upper() in PASSED}
    homes = ("HOME", "TMPDIR", *(("USERPROFILE", "TEMP", "TMP", "APPDATA") if sys.platform == "win32" else ()))
    return FIXED | passed | dict.fromkeys(homes, str(home))


def toolchain_variables(toolchains: Toolchains) -> dict[str, str]:
    active = {"VIRTUAL_ENV": str(toolchains.environment)} if toolchains.environment else {}
    return active | {"PATH": os.pathsep.join(map(str, toolchains.path))}


def network_variables(variables: Mapping[str, str], root: Path) -> dict[str, str]:
    """Certificates, proxies and mirrors, but none that holds a password or a token."""
    given = {name.upper() for name in variables}
    settings = {name: value for name, value in _from_files(variables) if name not in given} | dict(variables)
    return {
        name: value
        for name, value in settings.items()
        if (name.upper() in ADDRESSES and not _holds_a_secret(value))
        or (name.upper() in CERTIFICATES and _is_public_certificate(Path(value), root))
    }


def certificate_paths(variables: Mapping[str, str]) -> list[Path]:
    return [Path(value) for name, value in variables.items() if name.upper() in CERTIFICATES]


def _from_files(variables: Mapping[str, str]) -> Iterator[tuple[str, str]]:
    """The files themselves stay out of sight, since they are where tokens are kept. Later ones win."""
    pip = [Path("/etc/pip.conf")]
    npm = [Path(folder, "npmrc") for folder in ("/etc", "/usr/etc", "/usr/local/etc")]
    if home := variables.get("HOME") or variables.get("USERPROFILE"):
        config = Path(variables.get("XDG_CONFIG_HOME") or variables.get("APPDATA") or Path(home, ".config"))
        pip += [Path(home, ".pip/pip.conf"), config / "pip/pip.conf", config / "pip/pip.ini"]
        npm.append(Path(home, ".npmrc"))
    for prefix, files, named in (("PIP", pip, "PIP_CONFIG_FILE"), ("NPM_CONFIG", npm, "NPM_CONFIG_USERCONFIG")):
        for file in [*files, *([Path(variables[named])] if variables.get(named) else [])]:
            with suppress(OSError):
                text = file.read_text("utf-8-sig", errors="replace") if file.is_file() else ""
                for key, value in SETTING.findall(text):
                    yield f"{prefix}_{key.upper().replace('-', '_')}", value


def _holds_a_secret(value: str) -> bool:
    try:
        paths = [urlsplit(address).path for address in re.split(r"[\s,|]+", value) if "://" in address]
    except ValueError:
        return True
    return any(sign in value for sign in "@?#$") or any(map(TOKEN.search, paths))


def _is_public_certificate(path: Path, root: Path) -> bool:
    with suppress(OSError):
        if path.is_absolute() and not is_within(path, root):
            if path.is_dir():
                return not any(path.glob("*.key"))
            return path.is_file() and b"PRIVATE KEY" not in path.read_bytes()
    return False
