"""The lab's one kind of failure."""


class LabError(Exception):
    """The message names the cause and, where there is one, the fix."""
