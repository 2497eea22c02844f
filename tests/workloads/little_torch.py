"""With --real, PyTorch's nn; else as much of nn.Module as shows from outside."""

import sys
import types


class Module:
    def __init__(self):
        vars(self).update(_modules={}, _pre_hooks=[])

    def __setattr__(self, name, value):
        (self._modules if isinstance(value, Module) else vars(self))[name] = value

    def __getattr__(self, name):
        if name not in vars(self).get("_modules", ()):
            raise AttributeError(name)
        return self._modules[name]

    def add_module(self, name, module):
        self._modules[name] = module

    def named_modules(self, prefix=""):
        yield prefix, self
        for name, child in self._modules.items():
            yield from child.named_modules(prefix=f"{prefix}.{name}")

    def register_forward_pre_hook(self, hook):
        self._pre_hooks.append(hook)

    def _wrapped_call_impl(self, *args):
        for hook in self._pre_hooks:
            hook(self, args)
        return self.forward(*args)

    __call__ = _wrapped_call_impl


class ModuleList(Module):
    def __init__(self, modules):
        super().__init__()
        for index, module in enumerate(modules):
            self.add_module(str(index), module)

    def __iter__(self):
        return iter(self._modules.values())

    def __getitem__(self, index):
        return self._modules[str(index)]


if "--real" in sys.argv:
    from torch import nn
else:
    nn = types.SimpleNamespace(Module=Module, ModuleList=ModuleList)
    sys.modules["torch"] = sys.modules[__name__]
