"""Pure judgement of runs: the rules, the state and pace of a run, and where to resume it."""
