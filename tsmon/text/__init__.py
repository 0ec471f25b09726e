"""Styled lines of text, safe for a terminal. The screen and the console both show these."""
