"""Models that say what a test tells them to, in the process or on the wire."""

import asyncio
import json
import re
import threading
import time
from collections import defaultdict
from dataclasses import dataclass, field, replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any
from uuid import uuid4

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage
from langchain_core.outputs import ChatGeneration, ChatResult

ROLES = ["supervisor", "research", "writer", "corrector", "polisher", "code", "math", "assistant", "summarizer"]
ROLES += ["verifier"]


def plan(**steps):
    """plan(a="research", b="writer a") is two steps, of which b needs a."""
    listed = [
        {"id": name, "agent": step.split()[0], "task": f"TASK-{name}.", "needs": step.split()[1:]}
        for name, step in steps.items()
    ]
    return json.dumps({"steps": listed})


def planned(*steps):
    return json.dumps({"steps": [{"task": "Do it."} | step for step in steps]})


def echo(prompt):
    """What an editor that changes nothing replies."""
    return re.search(r"The text:\n<data>\n(.*?)\n</data>", prompt, re.DOTALL)[1]


def answer(text):
    return json.dumps({"answer": text})


@dataclass
class Say:
    text: str = ""
    tool: str | None = None
    arguments: Any = field(default_factory=dict)
    finish: str | None = "stop"
    reasoning: dict = field(default_factory=dict)
    status: int = 200
    seconds: float = 0
    also: tuple = ()
    code: str | None = None
    # Each piece of the text stays a chunk of its own, as if from a slow model.
    apart: bool = False

    @property
    def calls(self):
        return [(say.tool, say.arguments) for say in (self, *self.also) if say.tool]


def use(tool, **arguments):
    return Say(tool=tool, arguments=arguments)


def together(first, *others):
    """Several calls in one reply."""
    return replace(first, also=others)


class Script:
    """Each role gives its replies in turn, and then repeats the last. A function is given the prompt."""

    def __init__(self, **replies):
        self.heard = defaultdict(list)
        self.replies = {}
        self.set(**replies)

    def set(self, **replies):
        self.replies |= {role: [*some] if isinstance(some, list) else [some] for role, some in replies.items()}

    def next(self, role, prompt):
        self.heard[role].append(prompt)
        queue = self.replies[role]
        reply = queue.pop(0) if len(queue) > 1 else queue[0]
        return reply(prompt) if callable(reply) else reply

    @property
    def calls(self):
        return {role: len(prompts) for role, prompts in self.heard.items() if prompts}

    def __call__(self, role):
        return ScriptedModel(script=self, role=role)


class ScriptedModel(BaseChatModel):
    script: Any
    role: str
    _llm_type = property(lambda self: "scripted")

    def bind_tools(self, tools, **_):
        return self

    def _generate(self, *_, **__):
        raise AssertionError("agents call their models asynchronously")

    async def _agenerate(self, messages, *_, **__):
        reply = self.script.next(self.role, "\n".join(message.text for message in messages))
        reply = await reply if asyncio.iscoroutine(reply) else reply
        if isinstance(reply, BaseException):
            raise reply
        say = Say(reply) if isinstance(reply, str) else reply
        calls = [{"name": tool, "args": arguments, "id": uuid4().hex} for tool, arguments in say.calls]
        message = AIMessage(say.text, tool_calls=calls, response_metadata={"finish_reason": say.finish})
        return ChatResult(generations=[ChatGeneration(message=message)])


class LoopbackServer(ThreadingHTTPServer):
    request_queue_size = 1024

    def __init__(self, handler):
        super().__init__(("127.0.0.1", 0), handler)
        self.origin = f"http://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def handle_error(self, *_):
        """Clients hang up on purpose."""

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class QuietHandler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def respond(self, status, body=b"", **headers):
        self.send_response(status)
        for name, value in {"Content_Length": len(body), **headers}.items():
            self.send_header(name.replace("_", "-"), str(value))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)


class Endpoint(LoopbackServer):
    """Streams chat completions. The model's name is the role whose script it follows."""

    def __init__(self):
        super().__init__(_Completions)
        self.url = f"{self.origin}/v1"
        self.script, self.bodies, self.keys = Script(), [], []

    def variables(self, provider="deepseek"):
        variables = {f"TEAMWRIGHT_MODEL_{role.upper()}": f"{provider}:{role}" for role in ROLES}
        return variables | {f"{provider.upper()}_BASE_URL": self.url, f"{provider.upper()}_API_KEY": "sk-test-secret"}


def fault_in(messages):
    """What every provider refuses."""
    unanswered = []
    for message in messages[1:]:
        if message["role"] == "tool" and message["tool_call_id"] in unanswered:
            unanswered.remove(message["tool_call_id"])
        elif unanswered or message["role"] not in ("user", "assistant"):
            return f"A {message['role']} message is out of place."
        elif not message["content"] and not message.get("tool_calls"):
            return "A message is empty."
        else:
            unanswered = [call["id"] for call in message.get("tool_calls", [])]
    return (
        "The history must end with a question or with all results."
        if unanswered or message["role"] == "assistant"
        else None
    )


def text_of(message):
    """The benchmarks' peers also send lists of parts, and null."""
    content = message["content"] or ""
    return content if isinstance(content, str) else "".join(part.get("text", "") for part in content)


class _Completions(QuietHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.bodies.append(body)
        self.server.keys.append(self.headers["Authorization"])
        if fault := fault_in(body["messages"]):
            return self.respond(400, json.dumps({"error": {"message": fault}}).encode())
        say = self.server.script.next(body["model"], "\n".join(map(text_of, body["messages"])))
        say = Say(say) if isinstance(say, str) else say
        time.sleep(say.seconds)
        if say.status != 200:
            error = json.dumps({"error": {"message": say.text, "code": say.code}}).encode()
            return self.respond(say.status, error, Content_Type="application/json", Retry_After_Ms=1)
        own = {"index": 0} if say.apart else {}  # only deltas of bare text are joined
        deltas = [say.reasoning, *({"content": say.text[at : at + 9]} | own for at in range(0, len(say.text), 9))]
        for at, (tool, arguments) in enumerate(say.calls):
            function = {"name": tool, "arguments": arguments if isinstance(arguments, str) else json.dumps(arguments)}
            # Some servers number each reply's calls from 0.
            deltas.append({"tool_calls": [{"index": at, "id": f"call_{at}", "type": "function", "function": function}]})
        choices = [{"index": 0, "delta": delta} for delta in deltas]
        usage = {"prompt_tokens": 100, "completion_tokens": 10, "total_tokens": 110}
        choices.append({"index": 0, "delta": {}, "finish_reason": say.finish, "usage": usage})
        events = "".join(f"data: {json.dumps({'choices': [choice]})}\n\n" for choice in choices)
        return self.respond(200, f"{events}data: [DONE]\n\n".encode(), Content_Type="text/event-stream")
