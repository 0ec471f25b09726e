"""Reads TensorBoard's event files, with no protobuf library."""
