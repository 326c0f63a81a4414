"""Functions that take any objects, and compute no number that needs a derivative from them."""

from __future__ import annotations

import bisect
import functools
import importlib
import inspect
import logging
import pprint
import time
import warnings
from collections import OrderedDict, deque

import numpy as np

from srcdiff.ir import types as t
from srcdiff.ops.records import declare
from srcdiff.runtime import (
    arguments,
    care,
    copying,
    expectations,
    heap,
    jacobians,
    language,
    leftovers,
    mapping,
    trees,
)
from srcdiff.runtime.checkpoints import first_stride
from srcdiff.runtime.number_text import Spills, text_of
from srcdiff.runtime.numerics import contractions

LEVELS = ("debug", "info", "warning", "error", "critical", "exception", "log")
LOGGING = tuple(getattr(owner, level) for owner in (logging, logging.Logger) for level in LEVELS)
IMPORTS = (language.import_from, importlib.import_module, __import__)

reads = functools.partial(declare, handles="reads")
reads(str, repr, ascii, chr, format, language.join_text, pprint.pformat, result=t.TEXT)
reads(hash, id, ord, list.index, list.count, tuple.index, tuple.count, result=t.INT)
reads(deque.index, deque.count, bisect.bisect_left, bisect.bisect_right, result=t.INT)
reads(mapping.batch_length, result=t.INT)
reads(mapping.is_table, result=t.BOOL)
reads(callable, issubclass, any, all, heap.is_view, heap.may_repeat_elements, result=t.BOOL)
reads(heap.Marks.holds, heap.Marks.reaches, heap.Heap.has_shadow, result=t.BOOL)
# A plan that is not folded has a layout that depends on values, which samples cannot tell.
reads(contractions.tensordot_plan, result=t.UNKNOWN)

reports = functools.partial(declare, handles="reports")
reports(print, warnings.warn, pprint.pprint, time.sleep, breakpoint, np.save, np.savez, np.savetxt)
reports(*LOGGING)
reports(time.time, time.perf_counter, time.monotonic, time.process_time, result=t.FLOAT)
reports(arguments.require_constant, arguments.require_scalar, arguments.Copies.check)
reports(arguments.require_real, language.refuse, leftovers.require_unused, care.give_up)
reports(expectations.expect_number)
reports(language.catches, result=t.BOOL)
reports(logging.getLogger, result=t.Opaque(logging.Logger))
reports(np.errstate, result=t.Opaque(np.errstate))
reports(np.random.default_rng, result=t.Opaque(np.random.Generator))
reports(warnings.catch_warnings, result=t.Opaque(warnings.catch_warnings))

moves = functools.partial(declare, handles="moves")
moves(functools.update_wrapper, dict.popitem, OrderedDict.popitem, vars, inspect.getattr_static)
moves(heap.Marks.mark, heap.Heap.shadow, heap.Heap.release, heap.Heap.elements)
moves(heap.first_visits, heap.owner, heap.frozen, jacobians.prepare, first_stride)
moves(jacobians.compression)
moves(trees.children, trees.all_children, trees.attributes, trees.slots, trees.shell, trees.fill)
moves(trees.rebuild, trees.matching_children, trees.new_twin, trees.relinked, trees.cached_names)
moves(language.make_function, language.Unwinding, language.half_done, language.template)
moves(arguments.dropped_caches, copying.bound_method)
moves(text_of, Spills, Spills.written, Spills.result, Spills.before_program)

folds = functools.partial(declare, folds=True)
folds(*IMPORTS, language.init_fields, language.join_text, copying.hooks_of)
folds(range, issubclass, callable, int, float, format, min, max)
folds(np.dtype, np.finfo, np.iinfo, np.issubdtype, np.float64)
folds(contractions.einsum_plan, contractions.spell_sublists, contractions.tensordot_plan)
