def parse(kind, *pieces):
    parser = kind("name")
    for piece in pieces:
        parser.feed(piece if isinstance(piece, bytes) else piece.encode())
        parser.recordings()
    return parser


def summary(parser):
    return [
        (
            a.last_step,
            a.ending,
            {n: (s.steps.tolist(), s.values.tolist()) for n, s in a.history.items()},
        )
        for a in parser.recordings()
    ]
