"""Why a pod or container cannot go on, in the words that its status and events use."""


class Problem(Exception):
    def __init__(self, reason: str, message: str, retry_after: float | None = None) -> None:
        super().__init__(message)
        self.reason = reason
        self.message = message
        # When it is worth trying again, if that is known.
        self.retry_after = retry_after


def config_error(message: str) -> Problem:
    return Problem("CreateContainerConfigError", message)
