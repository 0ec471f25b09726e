"""Works out the step of each console entry, since the Trainer prints none."""
