"""The package's one exception."""


class Error(Exception):
    """A failure of priqa's. The message names the cause, and the file if one is at fault.

    Attributes:
        kind: `usage`, `input`, `model`, `model_missing`, `download`, `graph`, `output` or `internal`.
        file: The file at fault, or None.
    """

    __module__ = "priqa"

    def __init__(self, message: str, kind: str = "input", file: str | None = None) -> None:
        super().__init__(message)
        self.kind = kind
        self.file = file
