"""Folders and files to runs: discovery, the choice of a state, merging of live logs, and facts about the host."""
