"""The job that every contender does: research and then the writer, with code and math beside them."""

TOPICS = ["tides", "glaciers", "comets", "volcanoes", "monsoons"]
FOLLOW_UPS = ["Do it again for children.", "Now do it for engineers.", "Once more, for a museum's wall."]

# The peers' specialists have this one line for a prompt, and no tools but those that their framework adds.
SPECIALISTS = {
    "research": "You find facts.",
    "code": "You write programs.",
    "math": "You solve problems with numbers.",
    "writer": "You write texts from the research.",
}
NEEDS = {"research": [], "code": [], "math": [], "writer": ["research"]}
# Plan, research, write.
CALLS_IN_A_ROW = 3

REPLIES = {
    "research": "The moon pulls the sea. " * 84,
    "code": "```python\ndef twice(n):\n    return 2 * n\n\nassert twice(6) == 12\n```",
    "math": "Add the two heights.\n```python\nprint(356 + 124)\n```\nAnswer: 480",
    "writer": "The water follows the moon.",
}
# Teamwright runs the Python in a reply, and the peers do not. With these, no contender has a program to run.
WITHOUT_PROGRAMS = REPLIES | {
    "code": "```javascript\nconst twice = (n) => 2 * n;\n```",
    "math": "The moon is nearer than the sun, so its pull differs more across the earth.\nAnswer: the moon",
}


def task(number: int) -> str:
    return f"Write an article on {TOPICS[number % len(TOPICS)]}, with an example in code and a worked problem."
