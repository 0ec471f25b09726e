"""Why an act was not done."""


class NotDoneError(Exception):
    """Its text is a whole message for the user."""
