"""The patch formats. No function here changes its arguments, though a result may share parts of them."""


class PatchError(ValueError):
    """The patch is malformed."""


class PatchDoesNotApply(PatchError):
    """The patch is well formed, but does not fit the object."""


class PatchDoesNotMerge(PatchError):
    """A list's items cannot be told apart, or a directive is unknown."""


class PatchTooLarge(PatchError):
    """The patch asks for more work than is allowed."""
