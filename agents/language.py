"""Which language a user writes in."""

import re

HAN = re.compile(r"[\u3400-\u9fff]")
KANA_OR_HANGUL = re.compile(r"[\u3040-\u30ff\uac00-\ud7af]")
# Not those with a capital, most of which are names.
LATIN_WORD = re.compile(r"(?<![!-~])[a-z]|\A\s*[A-Z][a-z]+\b")
CODE = re.compile(r"```.*?```|`[^`\n]*`", re.DOTALL)


def is_chinese(text: str) -> bool:
    """Judged by words, so that a Latin product name does not outweigh the sentence around it."""
    prose = CODE.sub(" ", text)
    chinese_words = len(HAN.findall(prose)) / 1.6
    return chinese_words > max(len(LATIN_WORD.findall(prose)), len(KANA_OR_HANGUL.findall(prose)))
