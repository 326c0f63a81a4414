"""The phrases that random programs are made of, simplest first, since shrinking goes that way.

In a phrase, `{S}` is any expression of kind S, `{s}` a variable of that kind, and `{to_s}` a
variable to assign to, old or new. Values of one kind fit the same places, so any phrase is valid.
"""

PREAMBLE = """\
import functools
import itertools
import math
from collections import namedtuple

import numpy as np

G = np.array([0.3, -0.7, 1.1, 0.5])
GAPS = np.array([0.4, np.nan, -0.2, 0.9])
DOSES = np.array([0.0, 1.0, 0.0, 2.0])
Pair = namedtuple("Pair", "s v")


class Box:
    def __init__(self, s, v):
        self.s, self.v = s, v

    @property
    def head(self):
        return self.v[:2]

    def step(self, rate):
        self.v *= math.cos(rate)
        self.s = self.s + self.v[1]
        return self

    def size(self):
        return self.s * self.v[0]


class Tin(Box):
    def size(self):
        return np.cos(self.s)
"""

#: Variables of a kind are named by its letter. The first phrase of each needs only scalars.
EXPRESSIONS = {
    # A scalar.
    "S": """
        0.7 | {v}[{I}] | ({S} + {S}) | ({S} * {S}) | np.sin({S}) | ({S} - {S}) | math.tanh({S})
        np.sum({V}) | {m}[{I}, {I}] | {m}[{I}][{I}] | ({V} @ {V}) | {l}[-1] | {l}[{I} % 2] | {h}[1]
        {d}["s"] | {o}.s | {p}.s | {f}({S}) | ({S} if {B} else {S}) | ({S} / (2 + np.cos({S})))
        float({S}) | max({S}, {S}) | abs({S}) | {M}.mean() | np.max({V}) | sum({L}) | (0.5 * {I})
        np.trace({M}) | ({S} ** 2) | sum(np.sin(e) * {S} for e in {V}) | {d}.get("t", {S})
        (-{S}) | min({L}) | ({B} and {S} or 0.4) | np.where({B}, {S}, {S}) | np.prod(np.cos({H}))
        functools.reduce(lambda e, g: np.sin(e) + g * {S}, {L}) | {v}.item({I}) | sorted({L})[1]
        next((e * {S} for e in {V} if e > 0.1), {S}) | next(iter({L})) | max(map({F}, {H}))
        {c}[{I} % 2].s | {c}[-1].size() | sum(e.size() * {S} for e in {C}) / len({c})
        {t}[{I} % 2][0] | sorted({t}, key=lambda e: e[0])[1][0]
        max({C}, key=lambda e: e.s).size() | np.mean([e.s for e in {c}])
        np.sum({A}) | np.mean(np.cos({A})) | np.max({A}) | (0.3 if {q} is None else {same_q}[{I}])
    """,
    # A vector of length 4.
    "V": """
        ({S} * G) | ({V} * {V}) | np.sin({V}) | ({V} + {S}) | {v}[::-1] | {m}[{I}] | {m}[:, {I}]
        {V}.copy() | np.zeros(4) | np.ones(4) | ({V} - {V}) | np.tanh({M} @ {V}) | {r}[-1] | {r}[0]
        {d}["v"] | {o}.v | {p}[1] | {V}[[0, 0, 3, 1]] | np.array([{S}, {S}, 1.0, {S}]) | {v}[:]
        np.concatenate([{H}, {H}]) | np.where({V} > 0.1, {V}, {V}) | ({V} if {B} else {V})
        {M}.sum(axis=0) | np.cumsum({V}) | np.maximum({V}, {S}) | {M}[:2, :2].reshape(4)
        {M}.ravel()[3:7] | np.asarray({V}) | np.roll({V}, {I}) | np.full(4, {S}) | np.sort({V})
        np.zeros_like({v}) | np.array([np.cos(e) * {S} for e in {V}]) | {M}.T.reshape(16)[::4]
        np.einsum("ii->i", {M}) | np.clip({V}, -0.6, 0.8) | ({V} / (1 + {V} ** 2)) | sum({R})
        ({A} * G) | ({V} + {A}) | np.where({V} > 0.1, {A}, {A}) | ({V} if {q} is None else {same_q})
        {c}[{I} % 2].v | {t}[-1][1] | np.mean([e * g for e, g in {T}], axis=0)
        {Y} | ({Y} * {V}) | ({Y} + {V}) | ({Y} - {S}) | ({S} * {Y}) | np.sin({Y})
    """,
    # A scalar or a vector, which only the run can tell.
    "A": """
        0.0 | {S} | {V} | ({A} + {V}) | ({A} * {A}) | np.sin({A}) | ({A} if {B} else {A})
        ({A} - {S}) | sum(np.cos({V}) * e for e in range({I})) | np.maximum({A}, {A})
        np.asarray({A}, float)[()]
    """,
    # A vector of zeros, which are also ties. Only the smooth phrases of kind Y read it.
    "Z": "np.zeros(4) | (-{Z}) | ({Z} * {S}) | ({Z} - {Z}[::-1])",
    # A vector that is smooth, although a step of it has a kink, a NaN or an infinite slope.
    "Y": """
        np.sqrt(DOSES * (2 + np.cos({S}))) | (1 / (1 + np.exp(900 * DOSES + np.sin({V}))))
        np.nan_to_num(np.sin({V} * GAPS)) | np.cos({V} - GAPS)[[0, 2, 3, 0]]
        np.tanh(np.outer(GAPS, G) @ {V})[[3, 2, 0, 0]] | (np.nansum(np.sin({V} + GAPS) ** 2) * G)
        (np.linalg.norm({Z}) ** 2 + G) | (np.abs({Z} * (1 + 1j)) ** 2 + G) | (np.std({Z}) ** 2 + G)
        (np.maximum({z}, 0) + np.log1p(np.exp(-np.abs({same_z}))))
        (np.where({z} >= 0, 1, np.exp({same_z})) / (1 + np.exp(-np.abs({same_z}))))
        (np.sqrt({z} ** 2 + DOSES)[[1, 3, 1, 3]] * {V})
    """,
    # A vector or None.
    "Q": "None | {V} | ({Q} if {B} else {Q})",
    # Half of one.
    "H": """
        np.array([{S}, 0.2]) | {v}[:2] | {v}[1:3] | {v}[::2] | {m}[{I}, 2:] | ({H} * {H}) | {o}.head
        {V}.reshape(2, 2)[{I} % 2] | {V}.reshape(2, 2).T[0] | {V}[[{I}, {I}]] | np.cos({H})
    """,
    # A 4 by 4 matrix.
    "M": """
        ({S} * np.eye(4)) | {m}.T | ({M} * {V}) | np.outer({V}, {V}) | np.sin({M}) | {M}.copy()
        ({V}[:, None] + {V}) | {m}[::-1] | np.zeros((4, 4)) | np.tanh({M} @ {M}) | ({M} + {M})
        np.stack([{V}, {V}, {v}, {v}]) | ({M} - {M}.mean(axis=1, keepdims=True)) | ({M} * {S})
        {m}.reshape(4, 4) | np.asfortranarray({M}) | ({M} if {B} else {M}) | np.diag({V})
    """,
    # An index from 0 to 3.
    "I": "0 | 1 | 3 | (({I} + 1) % 4) | (3 - {I}) | np.argmax({V}) | (len({l}) % 4) | int({B})",
    "B": """
        ({S} > 0.15) | ({I} == 1) | ({S} < {S} + 0.05) | ({I} < 2) | (not {B}) | ({B} and {B})
        ({B} or {B}) | np.any({V} > 0.9) | (-0.45 < {S} < 0.55) | ("t" in {d})
        any(map(lambda e: e > {S}, {V})) | isinstance({c}[{I} % 2], Tin) | ({c}[0] is {c}[{I} % 2])
    """,
    # A list of at least two scalars, and one of at least two vectors.
    "L": """
        [{S}, {S}] | list({V}) | [np.sin(e) * {S} for e in {L}] | {l}[::-1] | ({l}[:3] + [{S}])
        ([{S}] * 3) | {V}.tolist() | [{S}, *{l}[:3]] | ({L} if {B} else {L})
    """,
    "R": "[{V}, {V}] | list({M}) | ([{V}] * 2) | {r}[:] | [e * {S} for e in {r}]",
    "D": """dict(s={S}, v={V}) | {"v": {V}, "s": {S}} | {**{d}, "t": {S}} | {d}.copy()""",
    "O": "Box({S}, {V}) | {o}.step({S}) | ({O} if {B} else {O})",
    # A list of at least two objects, and one of at least two pairs.
    "C": """
        [Box(e, {S} * G) for e in {S} * G] | [(Tin if e > 0 else Box)(e, {V}) for e in {V}]
        ({c}[:2] + [Tin({S}, {V})]) | [Box(e.s * {S}, e.v) for e in {c}[:3]] | ({C} if {B} else {C})
        [Box(*e) for e in {t}[:3]] | list({c}) | {c}[::-1] | ({c}[:2] * 2)
    """,
    "T": """
        [(e, {S} * G) for e in {S} * G] | [(e.s, e.v) for e in {c}[:3]] | {t}[::-1]
        ({t}[:2] + [({S}, {V})]) | ({T} if {B} else {T}) | list(zip({V}, {M}))
    """,
    "P": "Pair({S}, {V}) | {p}._replace(s={S})",
    # A function from a scalar to a scalar.
    "F": """
        np.sin | (lambda e: e * {S}) | (lambda e, g={S}: np.cos(e) * g) | ({F} if {B} else {F})
        functools.partial(lambda g, e: g[1] * e, {V})
    """,
}

STATEMENTS = """
    {to_s} = {S} | {to_v} = {V} | {s} += {S} | {v}[{I}] = {S} | {v} += {V} | {to_h} = {H}
    {to_m} = {M} | {to_i} = {I} | {v}[{I}] += {S} | {v}[{I}] *= {S} | {v} *= np.cos({V})
    {s} *= np.cos({S}) | {v}[:] = {V} | {v}[1:3] = {H} | {h}[:] = {H} | {h} *= {S} | {h}[0] = {S}
    {v}[1:] += {v}[:-1] | {v}[1:] = {v}[:-1] | {m}[{I}] = {V} | {m}[:, {I}] -= {V} | {m} += {V}
    {m}[{I}, {I}] = {S} | {m}[{I}][{I}] += {S} | {m}[...] = np.sin({M}) | {m}[1:3, ::2] = {H}
    {v}[[0, 2, 0, 1]] = {V} | {v}[[{I}, {I}]] += {H} | np.add.at({v}, [{I}, 1], {H})
    {v}[{V} > 0.1] = {S} | {v}[{V} < 0.2] *= {S} | np.multiply({V}, {V}, out={v}) | {v}.fill({S})
    {v} /= 2 + np.sin({S}) | {v}.sort() | {m} -= {M} | {V}[{I}] = {S} | {H}[1] += {S}
    {s}, {s} = {S}, {S} | {v}, {v} = {V}, {V} | {v}[{I}], {v}[{I}] = {S}, {S} | {s}, {v} = {P}
    {to_s}, *{to_l} = {V} | {v} = {to_v} = {V} | {to_l} = {L} | {l}.append({S}) | {l}[0] = {S}
    {l}[-1] *= {S} | {l}.reverse() | {l}.insert(1, {S}); {s} = {l}[1] | {l} += [{S}]
    {to_s} = {l}.pop() if len({same_l}) > 2 else {S} | {to_r} = {R} | {r}.append({V})
    {r}[1] = {V} | {r}[-1] += {V} | {r}[0][{I}] = {S} | {to_d} = {D} | {d}["s"] = {S}
    {d}["v"] = {V} | {d}["t"] = {S} | {d}["v"] *= {S} | {d}["s"] += {S} | {to_o} = {O}
    {o}.s = {S} | {o}.v = {V} | {o}.v[{I}] = {S} | {o}.step({S}) | {o}.s -= {S} | {to_p} = {P}
    {to_f} = {F} | {to_a} = 0.0 | {to_a} = {A} | {a} += {V} | {a} = {same_a} * {S} + {V}
    {a} *= np.cos({A}) | {a} -= {A} | {v} += {A} | {v}[:] = {A} | {to_q} = None | {to_q} = {Q}
    {q} = {V} | {to_c} = {C} | {c}.append(Box({S}, {V})) | {c}[{I} % 2].s = {S} | {c}[-1].v = {V}
    {c}[0].s += {S} | {c}[{I} % 2] = Tin({S}, {V}) | {c}.reverse() | {to_o} = {c}[{I} % 2]
    {c}.insert(1, {c}[-1]) | {to_t} = {T} | {t}.append(({S}, {V})) | {to_s}, {to_v} = {t}[{I} % 2]
    {t}[0] = {S}, {V} | {to_s} = {c}.pop().s if len({same_c}) > 2 else {S}
"""

LOOPS = """
    for {new_i} in range(3): | for {new_i} in range({I}): | for {new_s} in {V}:
    for {new_v} in {M}: | for {new_i} in range(3, {I} - 1, -2): | for {new_s} in {L}[:3]:
    for {new_i}, {new_s} in enumerate({V}): | for {new_s}, {new_v} in zip({H}, {R}):
    for {new_v} in ({V}, {V}): | for {new_s} in reversed({L}[:2]): | for {to_i} in range(1, 3):
    for {new_i}, {new_s} in zip(range(3), {l}): | for {new_s} in (np.sin(e) * {S} for e in {V}):
    for {new_i}, {new_s} in enumerate(map({F}, {V})): | for {new_s} in itertools.chain({H}, {V}):
    for {new_v} in itertools.islice({R}, 3): | for {new_s}, {new_s} in itertools.pairwise({V}):
    for {new_i}, {new_s} in enumerate(e for e in {V} if e < {S}): | for {new_s} in reversed({l}):
    for {new_i}, {new_i} in itertools.combinations(range(3), 2): | for {new_s} in {M}[:2, :2].flat:
    for {new_s}, {new_i} in itertools.product({H}, range({I} % 3)): | for {new_o} in {C}[:3]:
    for {new_i}, {new_o} in enumerate({c}[-3:]): | for {new_s}, {new_v} in {T}[:3]:
    for {new_o}, {new_s} in zip({c}, {V}):
"""

#: How a variable of each kind enters the result, so that few statements are dead.
READINGS = {
    "s": "np.sin({})",
    "v": "np.sin({}) @ G",
    "h": "np.sin({}) @ G[:2]",
    "m": "G @ np.sin({}) @ G[::-1]",
    "l": "np.sin({0}[0] + 2 * {0}[-1])",
    "r": "np.sin({0}[0] + 2 * {0}[-1]) @ G",
    "d": 'np.sin({0}["s"] + {0}["v"]) @ G',
    "o": "np.sin({0}.s + {0}.v) @ G",
    "p": "np.sin({0}.s + {0}.v) @ G",
    "c": "np.sin({0}[0].s + {0}[1].size() + 2 * {0}[-1].v) @ G",
    "t": "np.sin({0}[0][0] + 2 * {0}[-1][1]) @ G",
    "f": "{}(0.3)",
    "a": "np.sum(np.sin({}) * G)",
    "q": "(0.0 if {0} is None else np.sin({0}) @ G)",
}


def phrases(text: str) -> list[str]:
    return [phrase.strip() for line in text.strip().splitlines() for phrase in line.split(" | ")]
