"""What the default install weighs, by feature and by dependency. It installs into a temporary folder, as start.py does.

A package counts for a feature or a dependency if nothing else needs it. A MB is a million bytes of files.
"""

import subprocess
import sys
import tomllib
from collections.abc import Iterable
from importlib.metadata import distributions
from pathlib import Path
from tempfile import TemporaryDirectory

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from start import ROOT, find_uv

# The direct dependencies that each needs. All others count as the core.
FEATURES = {
    "Search, with its vector store and embedder": "chromadb onnxruntime onnx tokenizers opencc pystemmer",
    "Local models": "xllamacpp gguf",
    "Charts, with Chinese fonts": "matplotlib pylopdf-fonts-zh-cn",
    "Queries and programs on tables": "duckdb pandas",
    "Math, also without a sandbox": "pydantic-monty sympy",
    "The server, for the page and Studio": "langgraph-api langgraph-cli langgraph-runtime-inmem latex2mathml nh3",
    "Reading and writing documents": "compressed-rtf firecrawl-anydoc html-to-markdown olefile openpyxl pypdfium2 "
    "python-calamine python-docx python-pptx xlrd",
    "Model providers": "langchain-anthropic langchain-openai openai",
    "The names of languages": "babel",
    "Web search and pages": "ddgs trafilatura",
}
LARGE_MB = 5


class Installed:
    def __init__(self, folder: Path) -> None:
        self.packages = {canonicalize_name(one.name): one for one in distributions(path=[str(folder)])}
        # Without bytecode, and with it.
        self.sizes = {name: _sizes(Path(file.locate()) for file in one.files) for name, one in self.packages.items()}

    def needed_by(self, requirements: Iterable[Requirement]) -> set[str]:
        seen, left = set[tuple[str, str]](), [(one, "") for one in requirements]
        while left:
            wanted, extra = left.pop()
            name = canonicalize_name(wanted.name)
            if name not in self.packages or (wanted.marker and not wanted.marker.evaluate({"extra": extra})):
                continue
            for part in {(name, one) for one in ("", *wanted.extras)} - seen:
                seen.add(part)
                left += [(Requirement(line), part[1]) for line in self.packages[name].requires or ()]
        return {name for name, _ in seen}

    def megabytes(self, names: Iterable[str], *, bytecode: bool = False) -> float:
        return sum(self.sizes[name][bytecode] for name in names) / 1e6

    def row(self, title: str, names: set[str]) -> str:
        largest = sorted(names, key=lambda name: -self.megabytes([name]))[:3]
        listed = ", ".join(f"{name} {size:.0f}" for name in largest if (size := self.megabytes([name])) >= LARGE_MB)
        sizes = f"{self.megabytes(names):.0f} | {self.megabytes(names, bytecode=True):.0f}"
        return f"| {title} | {len(names)} | {sizes} | {listed} |"

    def show(self, heading: str, groups: dict[str, set[str]]) -> None:
        print(f"\n| {heading} | Packages | MB | With bytecode | The largest, in MB |\n{'|---' * 5}|")
        for title in sorted(groups, key=lambda title: -self.megabytes(groups[title])):
            print(self.row(title, groups[title]))


def _sizes(files: Iterable[Path]) -> tuple[int, int]:
    own = [file for file in files if file.suffix != ".pyc" and file.is_file()]
    compiled = (file.parent / "__pycache__" / f"{file.stem}.{sys.implementation.cache_tag}.pyc" for file in own)
    size = sum(file.stat().st_size for file in own)
    return size, size + sum(file.stat().st_size for file in set(compiled) if file.exists())


def install(environment: Path) -> Path:
    """Returns the folder of the packages."""
    uv = [find_uv(), "--quiet"]
    subprocess.run([*uv, "venv", "--python", sys.executable, environment], check=True)
    options = ["--compile-bytecode", "--constraints", "constraints.txt", "--excludes", "excludes.txt"]
    subprocess.run([*uv, "pip", "install", "--python", environment, *options, "."], cwd=ROOT, check=True)
    return next(environment.rglob("site-packages"))


def main() -> None:
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]["dependencies"]
    direct = {canonicalize_name(one.name): one for one in map(Requirement, listed)}
    if unknown := {name for names in FEATURES.values() for name in names.split()} - direct.keys():
        sys.exit(f"No longer a dependency: {', '.join(sorted(unknown))}. Remove it from FEATURES.")
    with TemporaryDirectory() as folder:
        installed = Installed(install(Path(folder)))
        everything = installed.needed_by(direct.values())

        def only_for(*names: str) -> set[str]:
            return everything - installed.needed_by(one for name, one in direct.items() if name not in names)

        features = {title: only_for(*names.split()) for title, names in FEATURES.items()}
        installed.show("Feature", features)
        print(installed.row("The core, and what is shared", set(installed.packages).difference(*features.values())))
        print(installed.row("All", set(installed.packages)))
        alone = {name: only_for(name) for name in direct}
        installed.show("Dependency", {name: own for name, own in alone.items() if installed.megabytes(own) >= LARGE_MB})


if __name__ == "__main__":
    main()
