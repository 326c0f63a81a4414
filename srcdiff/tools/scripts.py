"""Load the file, the function and the example arguments that a command line names."""

from __future__ import annotations

import difflib
import importlib
import sys
import traceback
from importlib.machinery import ModuleSpec, SourceFileLoader
from operator import attrgetter
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

from srcdiff.errors import ArgumentError
from srcdiff.signatures import signature_of

Example = tuple[tuple[Any, ...], dict[str, Any]]


def load(path: Path) -> ModuleType:
    """Import a file under the name that its neighbours would use for it."""
    try:
        text = path.read_bytes()
    except OSError as error:
        raise ArgumentError(f"Cannot read {path}: {error.strerror}.") from None
    file = path.resolve()
    root, parts = file.parent, [file.stem] * (file.stem != "__init__")
    while (root / "__init__.py").is_file() and root.name.isidentifier():
        root, parts = root.parent, [root.name, *parts]
    sys.path.insert(0, str(root))
    name, argv = ".".join(parts), sys.argv
    sys.argv = [str(path)]
    try:
        if len(parts) > 1 or file.stem == "__init__":
            return importlib.import_module(name)
        # Nothing can import a file that has an odd name, or that of a module already loaded.
        is_free = name.isidentifier() and name not in sys.modules and file.suffix == ".py"
        module = ModuleType(name if is_free else f"<{name}>")
        module.__file__ = str(file)
        module.__spec__ = ModuleSpec(module.__name__, SourceFileLoader(module.__name__, str(file)))
        sys.modules[module.__name__] = module
        exec(compile(text, file, "exec", dont_inherit=True), vars(module))
    except (Exception, SystemExit) as error:
        frames = traceback.extract_tb(error.__traceback__)
        lines = [f" at line {frame.lineno}" for frame in frames if frame.filename == str(file)]
        raise ArgumentError(
            f"Importing {path} failed{''.join(lines[-1:])}: {brief(error)}"
        ) from None
    finally:
        sys.argv = argv
    return module


def member(module: ModuleType, name: str) -> Any:
    try:
        return attrgetter(name)(module)
    except AttributeError:
        functions = [key for key, value in vars(module).items() if callable(value)]
        nearest = difflib.get_close_matches(name, functions, 1)
        advice = "".join(f"Did you mean `{each}`?" for each in nearest)
        raise ArgumentError(
            f"{Path(module.__file__ or '').name} has no `{name}`.", advice
        ) from None


def example(texts: list[str], module: ModuleType, function: Any) -> Example:
    """Evaluate arguments among the module's globals. One tuple may hold all of them."""
    if not texts:
        return (), {}
    text = ", ".join(each.rstrip(", ") for each in texts)
    try:
        call = f"(lambda *args, **kwargs: (args, kwargs))({text}\n)"
        namespace = {"np": np, "numpy": np, **vars(module)}
        args, kwargs = eval(compile(call, "--example", "eval"), namespace)
    except (Exception, SystemExit) as error:
        raise ArgumentError(f"Cannot evaluate --example {text!r}: {brief(error)}") from None
    signature = signature_of(function)
    readings = [args[0], args] if len(args) == 1 and type(args[0]) is tuple else [args]
    for reading in readings:
        try:
            if signature:
                signature.bind(*reading, **kwargs)
        except TypeError as error:
            problem = str(error)
        else:
            return reading, kwargs
    raise ArgumentError(f"--example {text!r} does not fit the parameters {signature}: {problem}.")


def brief(error: BaseException) -> str:
    return f"{type(error).__name__}: {error}"
