"""The screens: the overview, a run, a comparison, and the pickers and texts opened over them."""
