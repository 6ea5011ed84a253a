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
STYLE = (
    r"(?:(?:plain|simple|simplified|traditional|formal|natural|fluent|good|british|american|brazilian|mandarin|business"
    r"|clear),? )*"
)
PIECE = r"(?:version|translation|e-?mail|letter|essay|summary|abstract|reply|poem|paragraph|caption|text|slogan|post)"
# Before any other word the name is an adjective, as in "in French history".
NAME_ENDS = (
    r"(?= *(?:$|[^\w ]|[\u3400-\u9fff]|\d)| (?:about|for|please|and|or|with|that|on|to|so|only|of|in|at|but|using"
    r"|how|what|why|the|an?|under|from|as|instead|too|this|now|when|if|(?!cook|paint|writ|learn|teach)\w+ing)\b)"
)
HAN_STYLE = "(?:[简繁]体|地道的?|[美英]式|纯|全|简单的?|正式的?|商务)*"
HAN_PIECE = "(?:邮件|信|作文|短文|摘要|简历|介绍|文案|诗|文章|论文|演讲|报告|故事|对话|通知|标语|简介|回复|合同)"
# The last group to match holds the name; that of "doubtful" is in no table.
ASKED = re.compile(
    rf"\b(?:in|into|en|auf|em|use|using|(?P<to>to)) {STYLE}(?P<latin>{LATIN_NAME}){NAME_ENDS}"
    rf"|\b(?:an?|the(?= \w+ (?:version|translation))) (?:[\w-]+ )?(?P<adjective>{LATIN_NAME})"
    rf"(?:-language \w+| (?:\w+ )?{PIECE}\b)"
    rf"|(?:^|language: *|[,.] )(?!polish)(?P<alone>{LATIN_NAME}),?(?: please| only| version)?\W*$"
    rf"|(?:用|以|要(?=\w+?[文语]的?(?:\W|$))|[译翻改换转写做][成为作到]|语言[:：为]? ?){HAN_STYLE}(?P<han>{HAN_NAME})"
    rf"|(?:写|拟|起草|生成|来|出)(?:(?!关于|介绍|[学讲谈])[^，。,\n]){{0,12}}?(?P<kind>{HAN_NAME})的?"
    rf"(?=.{{0,2}}?{HAN_PIECE}|\W|$)"
    rf"|(?P<before_verb>{HAN_NAME})(?=版|回答|回复|输出|作答|で|로)"
    rf"|\b(?P<doubtful>in (?:\w+ )?(?:{LATIN_NAME}))\b(?! (?:\w+s|history|culture|literature|cuisine|art)\b)",
    re.IGNORECASE | re.MULTILINE,
)
PAIR = re.compile(r"[中汉英日韩法德俄][译翻]([中汉英日韩法德俄])(?![的时])")
SEVERAL = re.compile(
    rf"\b(?:in|to|into|both) (?:{LATIN_NAME})(?:,| and| or|/) ?(?:in |then )?(?:{LATIN_NAME}){NAME_ENDS}"
    rf"|\bbilingual|\bboth languages|双语|中英|英汉|对照|[用成](?:{HAN_NAME})[和与及、或](?:{HAN_NAME})",
    re.IGNORECASE,
)
NOT_IN_THE_TABLE = re.compile(
    rf"\b(?:in|into) (?!(?i:{LATIN_NAME}))[A-Z][a-z]+(?:ish|ese|ian|ic|ali|ili|og|du)\b{NAME_ENDS}"
    rf"|(?i:translate\b[^.\n]*to (?!{STYLE}(?:{LATIN_NAME})))[A-Z]"
    rf"|[用成](?!{HAN_NAME}|[简繁]体)\w{{1,4}}?(?<![成术口词标用的英])语(?![言气调句法])"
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
    r"\b(?:say(?! that| it| this)|called|means?|word for|grammar|verbs?|nouns?|tenses?|plurals?|idioms?|phrases"
    r"|pronoun\w*|tones|subjunctive|gender|greetings)\b|怎么[说讲写]|如何表达",
    re.IGNORECASE,
)
# In a question or a description, "in French" may tell what the subject does rather than how to answer.
IN_THE_SUBJECT = re.compile(
    r"^\W*(?:wh\w+|how|is|are|do|does)\b|\b(?:recommend|suggest|find)\b"
    r"|\b(?:who|that|which) (?!again)\w+ $|\b(?:about|on|of) \w+ing (?:\w+ )?$"
    r"|关于[^的]*$|为什么|是否",
    re.IGNORECASE,
)
# A language that is named in any other way may still be meant, unless it is plainly the topic.
MENTIONED = re.compile(
    rf"\b(?:{LATIN_NAME}){NAME_ENDS}|(?<![其文])(?:{HAN_NAME})(?![化学]|老师|教|角|培训)", re.IGNORECASE
)
AS_A_TOPIC = re.compile(
    r"\b(?:about|history|explain|describe|summari[sz]e|why|how|what|which|learn\w*|fluent)\b"
    r"|介绍|关于|历史|如何|什么|区别|比较|哪|学|谈|概[述括]|总结|推荐",
    re.IGNORECASE,
)
COMMANDS = re.compile(r"(?:\b(?:answer|reply|respond|write|explain|it) |^\W*)$", re.IGNORECASE)


def named_languages(instruction: str) -> set[str | None]:
    """None stands for a wish that no single known language meets."""
    if SEVERAL.search(instruction) or NOT_IN_THE_TABLE.search(instruction):
        return {None}
    named: set[str | None] = {NAMES[f"{stem}语"] for stem in PAIR.findall(instruction)}
    is_open = bool(MENTIONED.search(instruction)) and not AS_A_TOPIC.search(instruction)
    for match in ASKED.finditer(instruction):
        lead = CLAUSE_START.split(instruction[: match.start()])[-1]
        if REFUSED.search(lead):
            is_open = True
        elif DESCRIBES.search(lead) or (match["to"] and not SEEKS_A_TARGET.search(instruction[: match.start()])):
            continue
        elif (
            ONLY_A_PART.search(lead)
            or IN_THE_SUBJECT.search(lead)
            or (ABOUT_WORDS.search(instruction) and not _is_a_command(lead, match))
        ):
            named.add(None)
        else:
            named.add(NAMES.get(match[match.lastgroup or 0].casefold()))
    return named or ({None} if is_open else set())


def _is_a_command(lead: str, match: re.Match[str]) -> bool:
    return bool(COMMANDS.search(lead)) and not match.string.startswith(("怎么", "如何"), match.end())
