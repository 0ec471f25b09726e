"""The error that keep, save and stop raise."""


class NotDoneError(Exception):
    """An action was refused or has failed. Its text is a whole message for the user."""
