"""The only access to processes, terminals and GPUs. It changes none of them."""
