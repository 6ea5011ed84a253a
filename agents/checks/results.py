"""Does a text pass on the results that it was given?"""

from collections.abc import Sequence

from agents.checks import Check, failed, passed
from agents.checks.answer_line import answer_in
from agents.checks.answers import same_answer
from agents.checks.numbers import Stated, figures_in

NAME = "numbers"


def results_kept(text: str, workings: Sequence[str], given: Sequence[str]) -> list[Check]:
    """A text may leave a result out, and may hold figures of its own. Both at once mean that it changed one."""
    answers = [answer for working in workings if any(figures_in(answer := answer_in(working)))]
    figures, known = list(figures_in(text)), Stated("\n\n".join([*workings, *given]))
    lost = [
        answer
        for answer in answers
        if not any(figure in Stated(answer) or same_answer(f"about {figure.written}", answer, "") for figure in figures)
    ]
    if strange := lost and [figure.written for figure in figures if figure not in known]:
        return [
            failed(NAME, f'The result was "{lost[0]}". The text does not give it, but has {", ".join(strange[:5])}.')
        ]
    return [passed(NAME, f"The text gives the result {'; '.join(answers)}.")] if answers and not lost else []
