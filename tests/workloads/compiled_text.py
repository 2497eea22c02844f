"""Compiles the text that inspect has decompiled, so that it can be run."""

import re
import textwrap
import types


def code_of(text, decompiled, scope):
    """Also puts in `scope` the constants of the code `decompiled` that have no literal."""
    for name, index in re.findall(r"\b(__const_\w+_(\d+))\b", text):
        scope[name] = decompiled.co_consts[int(index)]
    cells = "".join(f"    {name} = None\n" for name in decompiled.co_freevars)
    code = compile(f"def outer():\n{cells}{textwrap.indent(text, '    ')}", "<decompiled>", "exec")
    for _ in range(2):
        (code,) = (each for each in code.co_consts if isinstance(each, types.CodeType))
    return code
