"""Finds a reply's claim to have run or tested something."""

import re

from agents.checks.blocks import prose_in

TESTS = r"(?:tests?|test (?:suite|cases?)|asserts?|assertions?)"
SUCCESS = re.compile(
    rf"\b{TESTS} (?:(?:all|now|still|are|is|have|has|were) ){{0,3}}(?:pass(?:e[sd]|ing)?|succeed(?:ed)?|green)\b"
    rf"(?! (?:a|an|the|it|in a)\b)|\bpass(?:e[sd]) (?:(?:all|the|every|its|of|unit|\d+) ){{1,3}}{TESTS}\b"
    r"|\b\d+ passed(?:,| in \d|$)|\b(?:ran|built|compiled|executed) (?:successfully|without (?:any )?errors?)"
    r"|\bbuild (?:succeeded|passe[sd])"
    r"|(?:测试|用例|断言)[均都也已经全部顺利]{0,5}通过(?!率|后|时|[^，。]{1,20}(?:来|进行|验证|实现))"
    r"|通过了?(?:全部|所有)的?(?:单元)?测试|(?:运行|编译|构建)成功(?!后|时)",
    re.IGNORECASE,
)
RUN = re.compile(
    r"\b(?:I|we)(?:['’]ve| have)?(?: (?:also|just|then|already|successfully)){0,2} (?:\w+ (?:\w+ ){0,3}and )?"
    r"(?:(?:re-?)?(?:ran|run(?<!I run)(?<!we run)|executed) "
    r"(?:it|this|them|pytest|`|(?:the|all|your|my|both) (?:\w+ ){0,2}(?:test|code|script|program|command|build|suite))"
    r"|tested\b)|\b(?:has|have) been (?:\w+ly )?tested\b|^\W{0,4}(?:ran|tested) (?:it|the|and|with|locally)\b"
    r"|已经?(?:成功|实际)?(?:运行|测试)(?!了? ?\d+ ?[天年小分秒])|我(?:已经?)?(?:运行|测试|跑)[了过]|经过?测试(?!的)",
    re.IGNORECASE,
)
# Advice, a condition, a denial, or what someone else reports.
HEDGE_BEFORE = re.compile(
    r"\b(?:not|no|none|never|cannot|unable|if|whether|once|when|until|unless|should|would|will|may|might|must|ensure"
    r"|sure|expect\w*|to (?:see|check|verify|confirm|make|get)|(?<!I )(?<!we )(?:check|verify|confirm) that|you|says?"
    r"|said|according|reports?|earlier|previously)\b|n['’]t\b"
    r"|[未没不无若请应会]|如果|是否|确保|确认|直到|预期|可以|需要|之前|报告|假设|一旦",
    re.IGNORECASE,
)
HEDGE_AFTER = re.compile(r"\b(?:if|unless|once|only when|earlier|previously)\b|[?？]|吗|的话|才|即可|则|就说明", re.I)
SENTENCE = re.compile(r"[^.!?;\n。！？；]+[?？]?")
CONTRAST = re.compile(r"\bbut\b|但", re.IGNORECASE)


def claim_of_success(reply: str) -> str:
    """The words that say that tests passed or a run succeeded, or ""."""
    return _first(SUCCESS, reply)


def claim_of_a_run(reply: str) -> str:
    return claim_of_success(reply) or _first(RUN, reply)


def _first(claim: re.Pattern[str], reply: str) -> str:
    own_words = re.sub(r'(?m)^ *>.*|"[^"\n]*"|“[^“”\n]*”', "", prose_in(reply))
    for sentence in SENTENCE.findall(own_words):
        for clause in CONTRAST.split(sentence):
            match = claim.search(clause)
            if (
                match
                and not HEDGE_BEFORE.search(clause, 0, match.end())
                and not HEDGE_AFTER.search(clause, match.end())
            ):
                return str(clause).strip()
    return ""
