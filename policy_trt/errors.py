"""Errors meant for users. Each message is one line with the cause and the remedy."""


class PolicyTrtError(Exception):
    """Base of every error this package raises on purpose.

    Where a caller quotes the cause alone, the remedy is given apart, so that no message is parsed.
    """

    exit_status = 2

    def __init__(self, cause: str, remedy: str = "") -> None:
        super().__init__(f"{cause}. {remedy}" if remedy else cause)
        self.cause, self.remedy = cause.removesuffix("."), remedy


class InputError(PolicyTrtError):
    """A file, argument or setting cannot be used."""


class UnavailableError(PolicyTrtError):
    """This machine lacks a library or a device."""


class CheckError(PolicyTrtError):
    """A model was built or run, and failed."""

    exit_status = 1


def one_line(error: BaseException | str, limit: int = 400) -> str:
    """Another library's message, fit to quote inside one of ours."""
    text = " ".join(str(error).split()) or type(error).__name__
    return text if len(text) <= limit else text[:limit] + "..."


def sentence(clause: str) -> str:
    return f"{clause[:1].upper()}{clause[1:].rstrip('.')}." if clause else ""
