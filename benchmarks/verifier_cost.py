"""What the verifier adds to a cited answer: calls, and input tokens as a share of the same run's without it.

The models are scripted, so tokens are estimated from bytes. The passages are cut from a made-up agreement.
"""

import os
from pathlib import Path
from tempfile import TemporaryDirectory

from langchain_core.documents import Document
from langchain_core.retrievers import BaseRetriever

from agents.evidence.sources import PASSAGES
from graphs.team import build_graph
from graphs.testing import ScriptedModels, plan

CHARACTERS = 1000
SENTENCE = "In other words, this is how that part of the agreement applies in case {}"


class Agreement(BaseRetriever):
    def _get_relevant_documents(self, query: str, **_: object) -> list[Document]:
        text = (Path(__file__).parent / "peers/agreement.md").read_text(encoding="utf-8")
        parts = [text[at * CHARACTERS :][:CHARACTERS] for at in range(PASSAGES)]
        return [Document(part, metadata={"source": "agreement.md"}) for part in parts]


def main() -> None:
    for cited in (1, 2, 3, 4, PASSAGES, 0):
        labels = [f" [{n}]" for n in range(1, cited + 1)] or [""]
        answer = " ".join(f"{SENTENCE.format('x' * at)}{label}." for at, label in enumerate(labels, 1))
        models = ScriptedModels(supervisor=plan("research"), research=answer, verifier='{"claims": []}')
        without, with_it = (
            build_graph(models=models, retriever=Agreement(), verify=mode).invoke({"task": "How does it work?"})[
                "usage"
            ]
            for mode in ("code", "model")
        )
        calls, share = (
            with_it["model_calls"] - without["model_calls"],
            with_it["input_tokens"] / without["input_tokens"],
        )
        print(f"{cited} of {PASSAGES} cited: {calls:+} call, {share - 1:+.0%} on {without['input_tokens']} tokens")


if __name__ == "__main__":
    with TemporaryDirectory() as home:
        os.environ["TEAMWRIGHT_HOME"] = home
        main()
