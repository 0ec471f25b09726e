"""The only code that writes in a run's folder. It runs only for a command that asks for it."""
