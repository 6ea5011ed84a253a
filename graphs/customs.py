"""Where the user's skills and specialists are looked for."""

from pathlib import Path

from agents.custom import Specialist, find_specialists
from agents.skills import Skills, find_skills
from graphs.endpoints import say_once
from graphs.settings import FOLDERS


def skills_in(folder: Path) -> Skills:
    skills = find_skills([folder, Path.home()])
    for path, cause in skills.left_out.items():
        say_once(f"The skill {path} is left out: {cause}.")
    return skills


def specialists_in(folder: Path) -> dict[str, Specialist]:
    found, left_out = find_specialists([folder / ".teamwright" / "agents", FOLDERS.user_config_path / "agents"])
    for path, cause in left_out.items():
        say_once(f"The specialist {path} is left out: {cause}.")
    return found
