"""Finds the lengths that an instruction names for its answer, as against those of its input, a part or a change."""

import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass

from agents.checks.counting import Measure
from agents.checks.numbers import ENGLISH, Stated

DIGIT = "[一二两三四五六七八九]"
COUNT = (
    rf"\d{{1,3}}(?:,\d{{3}}){{1,2}}|\d{{1,7}}(?:\.\d)? ?[k千万]?|(?:an? )?(?:{ENGLISH.pattern})|a single"
    rf"|[零一二两三四五六七八九十百千万]{{1,9}}"
)
BEFORE = (
    r"(?:(?:\b\w{1,6}n't|\bnot?|\bnever)(?: \w+){0,2} )?"
    r"(?:(?:more|longer|fewer|less|shorter) than|over|above|exceed(?:ing)?)"
    r"|at (?:most|least)|under|below|within|up to|(?:max(?:imum)?|min(?:imum)?|limit|cap)(?: length)?(?: of| is|[.:])?"
    r"|(?:limit(?:ed)?|keep|cap(?:ped)?)(?: \w+){0,2} (?:to|at)|about|around|roughly|approx(?:imately|\.)?|exactly"
    r"|precisely|between|fits? in(?:to)?|控制在"
    r"|[不别勿][要得能可]?(?:超[过出]?|[多少大小高低]于)|[最至][多少]|不到|[多少]于|超过|起码|上限|限制?在?|大?约|大概"
    r"|正好|恰好|刚好|[~<>≤≥]"
)
AFTER = (
    r",? (?:or (?:less|fewer|more|longer|so)|max(?:imum)?|min(?:imum)?|tops|limit|at (?:most|least)|exactly)\b"
    r"|[以之]?内(?!容)|以[上下]|左右|上下|为限|\+|整(?!理)"
)
MEASURES: dict[Measure, str] = {
    "words": r"(?:words?|chinese characters?)\b|个?(?:汉字|字(?![符母段节体号幕典])|(?:英文)?单词|词(?![语汇组]))",
    "characters": r"char(?:acter)?s?\b|个?字符",
    "sentences": r"(?:short |full |complete |simple )?sentences?\b|句话|个句子|句(?=\W|$|[以之]?内|左右|以上|即可|就)",
    "paragraphs": (
        r"(?:short |full |brief )?paragraphs?\b|个?自然段|个段落"
        r"|段(?:话|文字|(?=\W|$|[以之]?内|左右|以上|即可|就|来|写))"
    ),
}
MENTION = re.compile(
    rf"(?P<before>(?:(?:{BEFORE})[ 写用]?){{0,2}})(?<![\d.,第几数])(?P<count>{COUNT})"
    rf"(?:(?:字| words)? ?(?:[-–—~到至]|to|or|and) ?(?P<up_to>{COUNT}))?(?P<plus>[+来]?)[ -]?"
    rf"(?:{'|'.join(f'(?P<{measure}>{words})' for measure, words in MEASURES.items())})(?P<after>{AFTER})?"
)
# 两三句 and 三五百字 are ranges.
NEIGHBOURS = re.compile(rf"(?<![十百千万零])({DIGIT})({DIGIT})")
FIELD = re.compile(
    r"(?:字数|word (count|limit))([^\d\n,.。]{0,12}\d[\d,]*+(?: ?[-–~到至] ?\d++)?+)(?! ?(?:[个字千万k]|word))"
)
CLAUSE_END = re.compile(r"[,;。!?\n]|\. ")

# What comes just before a count that is not the answer's.
THE_INPUT = re.compile(
    r"\b(?:this|these|those|the|my|our|your|his|her|their|attached|following|first|last|next|from|few|several) $"
    r"|\b(?:summari[sz]e|shorten|condense|translate|proofread|read|review|turn|cut|of|have|wrote|got) an? $"
    r"|(?<!that )(?<!which )(?<!length )(?<!count )(?<!target )(?<!sure it )\b(?:is|has|was|are|runs to) $"
    r"|\b(?:it's|currently|wrote|written|(?:i|we) (?!need)\w+ed|(?:teach|learn|list|name)(?: me)?) $"
    r"|(?:[这那该此][篇段份封个本些]?|我的|[上下]面的?|原文有?|(?:现在|目前)[有是]?|[已共]有|[前后从由])$"
    r"|(?:(?:了|写的)(?:一?[篇份个段])?|有一?[篇份]|[把将]一?[篇份段]?)$"
)
A_CHANGE = re.compile(
    r"\b(?:by|cut|add|remove|delete|trim|drop|lose|another|extra|append|insert) $"
    r"|(?:[删减砍去][掉去少除]?|增加|加上?|补充?|[再多少续]写|缩短|缩减|精简)$"
)
A_PART = re.compile(
    r"\b(?:each|every|per|titles?|headlines?|headings?|subject line|bullets?|sentences|paragraphs|lines|with \w+s of"
    r"|(?:first|second|third|last|final|opening) (?:paragraph|sentence|line|section)"
    r"|intro(?:duction)? (?:should|must))\b(?!.* (?:in|into)\W*$)"
    r"|\b(?:with|includ\w+|plus|add|and|then) an? $"
    r"|\b(?:start|begin|open|end|close|finish)\w* (?:it )?with (?:an? )?$"
    r"|每|都|各(?![位种国地])|(?<!为)(?:标题|题目)(?![是为])|开头|结尾|最后|其中|部分|附(?!件)|第.[段句节章]|并[用以]$"
)
THE_WHOLE = re.compile(r"\b(?:total|in all|altogether)\b|总共|总字数|全文|合计")
# What comes just after one.
NOT_THE_WHOLE = re.compile(
    r" ?(?:each|apiece|per|a (?:minute|day)|for each|more|fewer|less|longer|shorter|too)\b"
    r"| (?:from|off|out of) (?:the|this|it|my)\b| that (?:mean|rhyme|start)\b"
    r"|的?(?:原文|成语|词语|口诀|一[段条])|太[长短多少]"
)
# A length then holds for each piece.
SEVERAL_PIECES = re.compile(
    r"\b(?:write|give me|draft|suggest|list|create|generate) (?:[2-9]|10|two|three|four|five|six|ten) "
    r"(?!(?:\w+ ){0,2}(?:word|sentence|paragraph|char))(?:[\w-]+ ){0,2}[a-z]+s\b"
    r"|-word [^.]* and an? [\d,]+-word"
    r"|(?:写|想|给我?|生成|列|拟)出?(?:[2-9两三四五六七八九十]|10)(?:[条篇首封则版]|个(?![字词句段自单]))"
)
A_TOPIC = re.compile(
    r"\bhow (?:long|many|much|to write|do i write)\b|^ ?(?:is|are|does)\b|\benough\b"
    r"|\b(?:tips|advice) (?:for|on)\b|\bwhy\b.*\blimit"
    r"|够[吗不]|[算太][多少长短]|多[久少长]|(?:如何|怎么|怎样)写|为什么.*限"
)
ABOUT_STRINGS = re.compile(
    r"\b(?:function|regex|script|password|string|field|column)s?\b|函数|正则|脚本|密码|字段|字符串"
)
# A smaller bare count is seldom a length: three characters in a play, 四字成语, 十字路口.
SMALLEST_BARE_COUNT = 20


@dataclass(frozen=True)
class Mention:
    measure: Measure
    count: int
    up_to: int | None
    # The words around the count, such as "at most" or 左右.
    wording: str


def named_lengths(instruction: str) -> Iterator[Mention]:
    text = unicodedata.normalize("NFKC", instruction.replace("，", ", ")).lower().replace("’", "'")
    text = FIELD.sub(lambda field: f"{field[2]}字{'以内' * (field[1] == 'limit')}", NEIGHBOURS.sub(r"\1-\2", text))
    for match in MENTION.finditer(text):
        measure = next(measure for measure in MEASURES if match[measure])
        wording = f"{match['before']} {match['plus']} {match['after'] or ''}".strip()
        count, up_to = _value(match["count"]), _value(match["up_to"]) if match["up_to"] else None
        if up_to and count < 10 and up_to >= 100:  # 三到五百字
            count *= 10 ** (len(str(up_to)) - 1)
        mention = Mention(measure, count, up_to, wording)
        if 0 < count <= (up_to or count) and _is_a_length(mention, match) and _is_of_the_answer(match):
            yield mention


def _value(count: str) -> int:
    return int(max(Stated(count.replace(" k", "k")).values, default=1))


def _is_a_length(mention: Mention, match: re.Match[str]) -> bool:
    lead = match.string[: match.start()]
    if mention.measure == "characters":
        return mention.count >= SMALLEST_BARE_COUNT and not ABOUT_STRINGS.search(match.string)
    if mention.wording or mention.up_to or lead.endswith(("in ", "只写", "只要")):
        return True
    if mention.measure == "paragraphs":  # 一段话 is any passage
        return match["count"] != "一" or "段落" in match[0] or "自然段" in match[0]
    is_a_name = match["count"] in ("百", "千", "万")  # 千字文, 万字长文
    is_plain = mention.count >= SMALLEST_BARE_COUNT or lead.endswith("用") or "-word" in match[0]
    return mention.measure == "sentences" or (is_plain and not is_a_name)


def _is_of_the_answer(match: re.Match[str]) -> bool:
    text = match.string
    lead = CLAUSE_END.split(text[: match.start()])[-1]
    clause = lead + CLAUSE_END.split(text[match.end() :])[0]
    if THE_INPUT.search(lead) or A_CHANGE.search(lead):
        return False
    is_a_part = A_PART.search(lead) and match["after"] != " limit"
    is_something_else = NOT_THE_WHOLE.match(text, match.end()) or A_TOPIC.search(clause) or SEVERAL_PIECES.search(text)
    return bool(THE_WHOLE.search(clause)) or not (is_a_part or is_something_else)
