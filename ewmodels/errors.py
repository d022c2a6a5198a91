"""Defines the failures that a user can act on. Each ends a command with one message and its own exit code."""


class UserError(Exception):
    """Bad input or settings. The message names the file, the cause and the fix."""

    exit_code = 2


class CheckFailed(UserError):
    """A data check stopped the run. Retrying cannot help until the data changes."""

    exit_code = 3


class Busy(UserError):
    """Another run is writing to the warehouse."""

    exit_code = 4


class PartlyDone(UserError):
    """The night's risk tables were made, but another kind of model failed. `result` is what the call would return."""

    exit_code = 6

    def __init__(self, message: str, result: object = None) -> None:
        super().__init__(message)
        self.result = result


class Unavailable(UserError):
    """A server did not answer. Its exit code is that of any passing fault, which Airflow retries."""

    exit_code = 1
