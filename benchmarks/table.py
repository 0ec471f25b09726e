"""The rows of the table that the benchmark prints."""


def figure(label, value, target="", against="", share=""):
    print(f"| {label} | {value} | {against} | {share} | {target} |")


def ratio(label, own, other, unit, whose, target):
    digits = 0 if unit == "MB" else 2
    against = f"{whose} {other:.{digits}f} {unit}"
    figure(label, f"{own:.{digits}f} {unit}", target, against, f"{own / other:.2f}")


def milliseconds(seconds):
    return f"{1000 * seconds:.0f} ms"
