"""The one exception that commands show to users as a line, without a traceback."""


class InputError(ValueError):
    """A path, file or setting cannot be used. The message names the cause."""


def require(condition: object, message: str) -> None:
    if not condition:
        raise InputError(message)
