"""Reading what a process has used, and printing a figure beside its limits."""

misses = []  # of the section at hand


def show(name, value, unit, at_most=None, at_least=None):
    limits = [f"at least {at_least}"] * (at_least is not None)
    limits += [f"at most {at_most}"] * (at_most is not None)
    missed = (at_most is not None and value > at_most) or (
        at_least is not None and value < at_least
    )
    if missed:
        misses.append(name.strip())
    print(
        f"  {name:<48} {value:>9.3f} {unit:<5} {', '.join(limits)}{'  MISSED' * missed}", flush=True
    )
