"""Finds the languages that an instruction names for its answer, as against those that it only talks about."""

import re

# Each name, then what it is called in Chinese before 文 or 语, then other names.
TABLE = """English 英 anglais englisch inglés 英語; Chinese 中 汉语 华语 普通话 mandarin chinois chinesisch 中国語;
Japanese 日 日本語 japonais; Korean 韩 한국어; French 法 français französisch francés; German 德 deutsch allemand;
Spanish 西班牙 西语 español espagnol spanisch; Portuguese 葡萄牙 葡语 português; Italian 意大利 italiano; Dutch 荷兰;
Russian 俄; Ukrainian 乌克兰; Arabic 阿拉伯; Persian 波斯 farsi; Greek 希腊; Hebrew 希伯来; Hindi 印地; Thai 泰;
Vietnamese 越南; Indonesian 印尼; Turkish 土耳其; Polish 波兰; Swedish 瑞典; Czech 捷克; Malay 马来; Latin 拉丁"""
NAMES = {
    spelling: name
    for name, stem, *others in map(str.split, TABLE.split(";"))
    for spelling in (name.lower(), f"{stem}文", f"{stem}语", *others)
}
LATIN_NAME = "|".join(name for name in NAMES if name[0] < "\u0400")
HAN_NAME = "|".join(name for name in NAMES if name[0] >= "\u0400")
STYLE = r"(?:(?:plain|simple|simplified|traditional|formal|natural|fluent|good|british|american|business|clear),? )*"
PIECE = r"(?:version|translation|e-?mail|letter|essay|summary|abstract|reply|poem|paragraph|caption|text|slogan|post)"
# Before any other word the name is an adjective, as in "in French history".
NAME_ENDS = (
    r"(?= *(?:$|[^\w ]|[\u3400-\u9fff]|\d)| (?:about|for|please|and|or|with|that|on|to|so|only|of|in|at|but|using"
    r"|how|what|why|the|an?|under|from|as|instead|too|this|now|when|(?!cook|paint|writ|learn|teach)\w+ing)\b)"
)
ASKED = re.compile(
    rf"\b(?:in|into|en|auf|em|use|(?P<to>to)) {STYLE}(?P<latin>{LATIN_NAME}){NAME_ENDS}"
    rf"|\b(?:an?|the(?= \w+ (?:version|translation))) (?:[\w-]+ )?(?P<adjective>{LATIN_NAME})"
    rf"(?:-language \w+| (?:\w+ )?{PIECE}\b)"
    rf"|(?:^|language: *|[,.] )(?P<alone>{LATIN_NAME}),?(?: please| only| version)?\W*$"
    rf"|(?:用|以|[译翻改换转写][成为作]|语言[:：为]? ?)(?:[简繁]体|地道的?|[美英]式|纯|全|简单的?|正式的?|商务)*"
    rf"(?P<han>{HAN_NAME})"
    rf"|(?:写|拟|起草|生成|输出|给出|来|出)(?:(?!关于|介绍|[学讲谈])[^，。,\n]){{0,12}}?(?P<kind>{HAN_NAME})的?"
    r"(?=.{0,2}?(?:邮件|信|作文|短文|摘要|简历|介绍|文案|诗|文章|论文|演讲|报告|故事|对话|通知|标语|简介|回复)|\W|$)"
    rf"|(?P<before_verb>{HAN_NAME})(?=版|回答|回复|输出|作答|で|로)",
    re.IGNORECASE | re.MULTILINE,
)
PAIR = re.compile(r"[中汉英日韩法德俄][译翻]([中汉英日韩法德俄])(?![的时])")
UNCLEAR = re.compile(
    rf"(?i:\bbilingual|\bboth languages|\b(?:{LATIN_NAME})(?:,| and| or|/) ?(?:in |then )?(?:{LATIN_NAME}){NAME_ENDS})"
    rf"|双语|中英|英汉|对照|(?:用|成)(?:{HAN_NAME})[和与及、或](?:{HAN_NAME})"
    # A language that the table lacks.
    rf"|\b(?:in|into) (?!(?i:{LATIN_NAME}))[A-Z][a-z]+(?:ish|ese|ian|ic|ali|ili|og|du)\b{NAME_ENDS}"
    rf"|(?i:translate\b[^.\n]*to (?!{STYLE}(?:{LATIN_NAME})))[A-Z]|[用成](?!{HAN_NAME}|[简繁]体)\w{{1,4}}?"
    rf"(?<![成术口词标用的英])语(?![言气调句法])"
)
CLAUSE_START = re.compile(r"[，。；！？\n,;!?]|\. |\bbut\b")
SEEKS_A_TARGET = re.compile(r"\b(?:translat|convert|switch|chang|from )", re.IGNORECASE)
REFUSED = re.compile(r"(?:\b(?:not|never|don't)\b(?: \w+){0,2} |不要?|别|勿)$", re.IGNORECASE)
DESCRIBES = re.compile(
    r"\b(?:is|are|was|were|it's|fluent|fluency|interested|degree|majors?|classes|courses?|(?<!be )(?<!is )written) $"
    r"|(?:是|如何|怎么|怎样|为什么|学会|练习)\w?$|[作应采通常费信]$",
    re.IGNORECASE,
)
ONLY_A_PART = re.compile(
    r"\b(?:terms|names|titles?|headings|comments|quotes|keywords|examples|include|including|with an?)\b[\w ]{0,20}$"
    r"|(?:术语|名词|标题|注释|关键词|例句|附|名称|保留)\w{0,4}$",
    re.IGNORECASE,
)
ABOUT_WORDS = re.compile(
    r"\b(?:say|called|means?|word for|grammar|verbs?|nouns?|tenses?|plurals?|idioms?|phrases|pronoun\w*|tones"
    r"|subjunctive|gender|greetings)\b|怎么[说讲写]|如何表达",
    re.IGNORECASE,
)
COMMANDS = re.compile(r"(?:\b(?:answer|reply|respond|write|explain|it) |^\W*)$", re.IGNORECASE)


def named_languages(instruction: str) -> set[str | None]:
    """None stands for a wish that no single known language meets."""
    if UNCLEAR.search(instruction):
        return {None}
    named: set[str | None] = {NAMES[f"{stem}语"] for stem in PAIR.findall(instruction)}
    has_refusal = False
    for match in ASKED.finditer(instruction):
        lead = CLAUSE_START.split(instruction[: match.start()])[-1]
        if REFUSED.search(lead):
            has_refusal = True
        elif DESCRIBES.search(lead) or (match["to"] and not SEEKS_A_TARGET.search(instruction[: match.start()])):
            continue
        elif ONLY_A_PART.search(lead) or (ABOUT_WORDS.search(instruction) and not _is_a_command(lead, match)):
            named.add(None)
        else:
            named.add(NAMES.get(match[match.lastgroup or 0].casefold()))
    return named or ({None} if has_refusal else set())


def _is_a_command(lead: str, match: re.Match[str]) -> bool:
    return bool(COMMANDS.search(lead)) and not match.string.startswith(("怎么", "如何"), match.end())
