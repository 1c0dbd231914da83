"""The two ways in which the product stops on purpose."""


class InputError(ValueError):
    """Bad input or settings. The message names the place, the cause and the way out."""


class Stopped(Exception):
    """The study cannot go on until a person acts. The message says how."""
