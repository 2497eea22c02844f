"""Objects shaped like a pipeline, for the cases that diffusers seldom makes and for interpreters
that do not have it installed."""

import functools

from serving import pause, serve


def no_grad(function):
    @functools.wraps(function)
    def decorate_context(*args, **kwargs):
        return function(*args, **kwargs)

    return decorate_context


class Model:
    def __call__(self, times):
        return self.forward(times)

    def forward(self, times):
        if times < 0:
            raise ValueError


class DiffusionPipeline:
    def __init__(self, **components):
        self.register_to_config(components)
        for name, component in components.items():
            setattr(self, name, component)

    def register_to_config(self, names):
        self._internal_dict = dict.fromkeys(names)


class Plain(DiffusionPipeline):
    @no_grad
    def __call__(self, times):
        return [(lambda: self.first(times))() for _ in range(times)], self.second.forward(times)


class Derived(Plain):
    def __call__(self, times):
        return super().__call__(times)


class Combined(DiffusionPipeline):
    def __call__(self, times):
        self.inner(times)
        self.shared(times)


class Optional(DiffusionPipeline):
    def __call__(self):
        Model.forward(None, 0)  # as one does to run an autograd function by hand
        self.first(1)


class Pausing(DiffusionPipeline):
    @no_grad
    def __call__(self):
        pause()
        self.first(1)


def make(kind, storage="inline"):
    """CPython keeps attributes in a different place for each kind of storage."""
    many = {f"model_{i}": Model() for i in range(40)} if storage == "many" else {}
    pipeline = kind(**many, first=Model(), second=Model())
    if storage == "dict":
        assert pipeline.__dict__
    if storage == "mixed-keys":
        pipeline.__dict__[0] = 0
    return pipeline


kept = []


def call_derived(storage):
    kept.append(make(Derived, storage))
    kept[-1](3)


def call_combined():
    inner = make(Plain)
    kept.append(Combined(inner=inner, shared=inner.first))
    kept[-1](2)


def call_failing():
    kept.append(make(Plain))
    try:
        kept[-1](-1)
    except ValueError:
        kept[-1](1)


def call_without_a_component():
    kept.append(Optional(first=Model(), checker=None))
    kept[-1]()


def call_pausing():
    make(Pausing)()


def call_short_lived(times):
    for _ in range(times):
        make(Plain)(1)


if __name__ == "__main__":
    serve(globals())
