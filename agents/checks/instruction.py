"""Parts what a user asks for from the material that they pasted or quoted."""

import re
from dataclasses import dataclass

from agents.language import CODE

# An instruction stands at one end of a long request, and reading no more keeps every search short.
LONGEST = 1500
QUOTED = re.compile(
    rf"{CODE.pattern}|^>[^\n]*|\"\"\".*?\"\"\"|\"[^\"\n]*\"|“[^“”]*”|「[^「」]*」|《[^《》]*》|"
    rf"(?<!\w)'[^'\n]{{1,300}}'(?!\w)",
    re.DOTALL | re.MULTILINE,
)
REWRITES = (
    r"\b(?:proofread|re-?write|rephrase|reword|paraphrase|polish(?= (?:th|my|it|up|our))|edit|correct|fix|improve"
    r"|revise|shorten|condense|expand|tidy|check|continue|simplify|trim|make this|(?:reply|respond) to)\b"
    r"|润色|校对|改写|重写|修改|改一?[下改]|纠正|纠错|改错|检查|缩写|扩写|续写|精简|压缩|优化|回复(?=[这一下以])"
)
WORKS_ON_TEXT = rf"{REWRITES}|\b(?:summari[sz]e|sum up|translate|tl;dr)\b|总结|概括|翻译|归纳|提炼"
INTRODUCES = re.compile(
    rf"{WORKS_ON_TEXT}|\b(?:following|below|th(?:is|ese)|here(?: is|'s| are)|wrote|says?|said)\b"
    r"|以下|下面|下列|如下|这[段篇封份句条些个]|原文|材料|写道|说(?=[:：])",
    re.IGNORECASE,
)
LEAD_END = re.compile(r"：|:(?![/\d])|\n")
LISTS_WISHES = re.compile(
    r"(?:requirements?|rules|constraints|guidelines|length|format|language|limit|要求|字数|篇幅|语言|格式)"
    r"(?:如下)?\W*$",
    re.IGNORECASE,
)
POINTS_BACK = re.compile(
    rf"\b(?:the|text|is) above\b|以上(?:内容|文|这|材料)|上面|上文|上述|^(?:please |请|帮我)*(?:{WORKS_ON_TEXT})",
    re.IGNORECASE,
)
AFTERTHOUGHT = re.compile(
    r"(?:keep it|(?:answer|reply|respond|write it) in|length|requirements?|max)\b|要求|字数|请?用.{1,3}[文语]"
    r"|请?控制在|不超过",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Request:
    instruction: str
    material: str


def parted(request: str) -> Request:
    quoted = [match[0].strip("`") for match in QUOTED.finditer(request)]
    instruction, pasted = _without_pasted(QUOTED.sub(" ⋯ ", request).strip())
    return Request(instruction, "\n".join([pasted, *quoted]).strip()[:LONGEST])


def _without_pasted(text: str) -> tuple[str, str]:
    body, _, last = text.rpartition("\n")
    is_postscript = bool(body) and len(last) < LONGEST / 5
    first_line = text[:LONGEST].partition("\n")[0] + "\n"
    if is_postscript and POINTS_BACK.search(last) and not re.search(WORKS_ON_TEXT, first_line[:60], re.IGNORECASE):
        return last, body
    for end in LEAD_END.finditer(text, 0, LONGEST):
        lead = text[: end.start()]
        if LISTS_WISHES.search(lead.rpartition("\n")[2]):
            break
        if INTRODUCES.search(lead) and not AFTERTHOUGHT.match(text, end.end()):
            if is_postscript and body[end.end() :].strip() and AFTERTHOUGHT.match(last):
                return f"{lead}\n{last}", body[end.end() :]
            return lead, text[end.end() :]
    if len(text) <= LONGEST:
        return text, ""
    return first_line if len(first_line) < LONGEST / 3 else "", text
