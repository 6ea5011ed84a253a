"""A job of four steps with tools, killed with signal 9 and resumed. For the tests and the benchmark."""

import subprocess
import time
from collections import Counter
from itertools import count

from graphs import runner
from graphs.decisions import Answer
from graphs.options import Options

from helpers import TEAMWRIGHT, eventually, started
from scripted import Say, plan, use

SUM = "Add.\n```python\nprint(356 + 124)\n```\nAnswer: 480"
CODE_CALLS = [
    use("write_file", path="hi.py", content="print('HI' * 2)"),
    use("shop__pay", item="tea", seconds=0.1),
    use("run_command", command="python hi.py"),
]


class Job:
    def __init__(self, endpoint, options, ledger):
        self.endpoint, self.options, self.ledger, self.threads = endpoint, options, ledger, count()
        endpoint.script.set(
            supervisor=plan(a="research", b="code", c="math a", d="writer a"),
            research=lambda prompt: (
                "NOTES" if prompt.rpartition("TASK-")[2].count("42") else use("calculate", expression="6*7")
            ),
            code=self._code,
            math=Say(SUM, seconds=0.1),
            writer=lambda prompt: Say("TEXT" if "NOTES" in prompt else "No notes.", seconds=0.3),
        )

    @staticmethod
    def _code(prompt):
        results = prompt.rpartition("TASK-")[2]
        done = ["hi.py" in results, "Paid for" in results or "rejected" in results, "HIHI" in results]
        return "BUILT" if all(done) else CODE_CALLS[done.index(False)]

    def duration(self):
        with self._running(f"t{next(self.threads)}") as process:
            began = self._first_request()
            eventually(lambda: any("HIHI" in prompt for prompt in self.endpoint.script.heard["code"]))
            span = time.monotonic() - began + 0.1
            assert process.wait() == 0
        return span

    def kill_and_resume(self, seconds):
        """The names of what held."""
        thread = f"t{next(self.threads)}"
        with self._running(thread) as process:
            self._first_request()
            time.sleep(seconds)
            process.kill()
            process.wait()
        time.sleep(0.3)  # a payment that was on its way arrives
        before, asked = self._requests(), []

        def look_at_the_ledger(pending):
            # Without bubblewrap, a command that was cut short is asked about too.
            payments = [call for call in pending if call["tool"] == "shop__pay"]
            asked.extend(payments)
            return [Answer("reject" if call in payments and self.ledger.read_text() else "approve") for call in pending]

        report = runner.resume(Options(thread=thread), decide=look_at_the_ledger)
        # Only a role's last request can have been in flight.
        repeated = [key for key, times in self._requests().items() if times > 1]
        last = {role: (role, size) for role, size in before}
        held = {
            "right result": report.status == "done" and report.body == f"BUILT\n\n{SUM}\n\nTEXT",
            "paid exactly once": self.ledger.read_text() == "tea\n",
            "only calls in flight repeated": all(key in last.values() for key in repeated),
            "some call repeated": bool(repeated),
            "asked about the payment": bool(asked),
        }
        return [name for name, holds in held.items() if holds]

    def _requests(self):
        return Counter((body["model"], len(body["messages"])) for body in self.endpoint.bodies)

    def _running(self, thread):
        self.endpoint.bodies.clear()
        self.endpoint.script.heard.clear()
        self.ledger.write_text("")
        return started(
            [*TEAMWRIGHT, "run", "Do it.", "--thread", thread, "--yes", *self.options], stdout=subprocess.DEVNULL
        )

    def _first_request(self):
        eventually(lambda: self.endpoint.bodies)
        return time.monotonic()
