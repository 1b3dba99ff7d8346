"""The commands in a page of the manual, so that a test can run them."""

import re
from pathlib import Path


def blocks_of(page, language="sh"):
    """Each fenced block's code, with the word after its language: "" for most."""
    pattern = rf"^```{language}(?: (\w+))?\n(.*?)^```$"
    return re.findall(pattern, Path(page).read_text(), re.MULTILINE | re.DOTALL)
