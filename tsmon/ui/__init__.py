"""The app. Pages turn the session into lines; `app`, `surface` and `terminal` hold all of the Textual code."""
