"""Polling without the monitor's threads."""

from tsmon.sources.tree import Tree

# A round goes one folder deeper.
ROUNDS = 8


def settled(root, context):
    """The tree of a PATH, once all its sources have been found and read."""
    tree = Tree([root], [], context)
    for _ in range(ROUNDS):
        for source in list(tree.sources.values()):
            tree.accept(source, source.poll())
    return tree
