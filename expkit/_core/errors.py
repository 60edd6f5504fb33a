"""What expkit raises when the input is at fault."""


class InputError(ValueError):
    """Bad or ambiguous input. The message says where, what was found and what to do."""


class InputWarning(UserWarning):
    """The input was read, but perhaps not as its author meant."""
