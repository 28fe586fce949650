"""Reads what `gputally doctor` prints."""

import re


def advice(result, subject):
    """What it says of one source or agent, and the commands among that."""
    text = re.search(f"^  {subject} +(.*\n(?:      .*\n)*)", result.stdout, re.MULTILINE)[1]
    return text, re.findall(r"\$ (.*)", text)
