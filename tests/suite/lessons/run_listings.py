"""Runs the lessons' listings, given as JSON by listings.rs, and compares them with their figures.

It needs no NumPy: `Grid` has the little of it that the listings use.
"""

from __future__ import annotations

import cmath
import itertools
import json
import math
import re
import sys
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeAlias

# A number or a grid, as an index has it.
Value: TypeAlias = Any
Key = tuple[int, ...]
Scope = dict[str, Any]


def positions(*axes: int | Iterable[int]) -> Iterable[Key]:
    return itertools.product(*(range(axis) if isinstance(axis, int) else axis for axis in axes))


class Grid:
    """Each value is worked out when it is first read."""

    def __init__(self, shape: Sequence[int], value: Callable[..., float]) -> None:
        self.shape, self.value = tuple(shape), value
        self.known: dict[Key, float] = {}

    def __getitem__(self, index: Value) -> Value:
        index = index if isinstance(index, tuple) else (index,)
        index += (slice(None),) * (len(self.shape) - len(index))
        if any(isinstance(at, int) and at < 0 for at in index):
            raise IndexError(index)
        axes = [range(length)[at] for length, at in zip(self.shape, index, strict=True)]
        if all(isinstance(axis, int) for axis in axes):
            if index not in self.known:
                self.known[index] = self.value(*index)
            return self.known[index]

        def inner(*key: int) -> Value:
            rest = iter(key)
            return self[tuple(a if isinstance(a, int) else a[next(rest)] for a in axes)]

        return Grid([len(axis) for axis in axes if not isinstance(axis, int)], inner)

    def __setitem__(self, index: Value, value: float) -> None:
        self.known[index if isinstance(index, tuple) else (index,)] = value

    def zipped(self, other: Value, combine: Callable[[float, float], float]) -> Grid:
        if not isinstance(other, Grid):
            return Grid(self.shape, lambda *at: combine(self[at], other))
        assert self.shape == other.shape, (self.shape, other.shape)
        return Grid(self.shape, lambda *at: combine(self[at], other[at]))

    def __mul__(self, other: Value) -> Grid:
        return self.zipped(other, lambda a, b: a * b)

    def __add__(self, other: Value) -> Grid:
        return self.zipped(other, lambda a, b: a + b)

    __radd__ = __add__

    def __truediv__(self, other: float) -> Grid:
        return self.zipped(other, lambda a, b: a / b)

    def __matmul__(self, other: Grid) -> Value:
        if len(self.shape) == 1:
            return (self * other).sum()
        shape = self.shape[:1] + other.shape[1:]
        return Grid(shape, lambda row, *column: self[row] @ other[(slice(None), *column)])

    @property
    def T(self) -> Grid:
        return Grid(self.shape[::-1], lambda *at: self[at[::-1]])

    def flatten(self) -> Grid:
        values = [self[at] for at in positions(*self.shape)]
        return grid_of([len(values)], values)

    def max(self) -> float:
        return float(max(self[at] for at in positions(*self.shape)))

    def sum(self) -> float:
        return float(sum(self[at] for at in positions(*self.shape)))


def grid_of(shape: Sequence[int], values: Iterable[float]) -> Grid:
    known = dict(zip(positions(*shape), values, strict=True))
    return Grid(shape, lambda *at: known[at])


def matrix_of(rows: Sequence[Sequence[float]]) -> Grid:
    return grid_of([len(rows), len(rows[0])], itertools.chain(*rows))


def elementwise(curve: Callable[..., float]) -> Callable[..., Any]:
    def apply(v: Value, *parameters: float) -> Value:
        if isinstance(v, Grid):
            return v.zipped(0, lambda value, _: curve(value, *parameters))
        return curve(v, *parameters)

    return apply


def sigmoid(v: float) -> float:
    return (1 + math.tanh(v / 2)) / 2


CURVES: dict[str, Callable[..., float]] = {
    "relu": lambda v: max(v, 0),
    "relu6": lambda v: min(max(v, 0), 6),
    "leaky_relu": lambda v, slope: v if v > 0 else slope * v,
    "clip": lambda v, low, high: min(max(v, low), high),
    "sigmoid": sigmoid,
    "silu": lambda v: v * sigmoid(v),
    "mish": lambda v: v * math.tanh(math.log1p(math.exp(min(v, 40)))),
    "tanh": math.tanh,
    "gelu": lambda v: v * (1 + math.erf(v / math.sqrt(2))) / 2,
    "hard_swish": lambda v, a, b: v * min(max(a * v + b, 0), 1),
}


def scope_of(case: Scope) -> Scope:
    """All that a listing may use without defining it."""
    size, (o, oy, ox) = case["sizes"], case["focus"]
    image, filters = grid_of(**case["input"])[0], grid_of(**case["filters"])
    (channels, height, width), (maps, reads, kh, kw) = image.shape, filters.shape
    rows, taps, ow = size["OH"] * size["OW"], kh * kw, size["OW"]

    def source(at: int, length: int) -> int:
        mirrored = length - 1 - abs(length - 1 - abs(at))
        ways = {"replicate": min(max(at, 0), length - 1), "reflect": mirrored}
        return (ways | {"circular": at % length}).get(case["pad_mode"], at)

    def padded(*at: int) -> Value:
        c, y, x = (0, *at)[-3:]
        y, x = source(y, height), source(x, width)
        return image[c, y, x] if 0 <= y < height and 0 <= x < width else 0

    def patch(c: int, oy: int, ox: int) -> Grid:
        y, x = oy * size["stride_y"] - size["top"], ox * size["stride_x"] - size["left"]
        dy, dx = size["dilation_y"], size["dilation_x"]
        return Grid([kh, kw], lambda ky, kx: padded(c, y + ky * dy, x + kx * dx))

    def channels_of(o: int) -> range:
        first = o // (maps // (channels // reads)) * reads
        return range(first, first + reads)

    def cell(row: int, column: int) -> Value:
        return patch(column // taps, *divmod(row, ow))[divmod(column % taps, kw)]

    def weight(column: int, o: int) -> Value:
        c, tap = divmod(column, taps)
        return filters[(o, c % reads, *divmod(tap, kw))] if c in channels_of(o) else 0

    def finish(total: float, o: int) -> Value:
        return eval(case["finished"], scope | {"total": total, "o": o})

    def big(row: int, column: int) -> Value:
        (oy, ox), pixel = divmod(row, ow), divmod(column, width)
        y, x = oy * size["stride_y"] - size["top"], ox * size["stride_x"] - size["left"]
        dy, dx = size["dilation_y"], size["dilation_x"]
        under = ((ky, kx) for ky, kx in positions(kh, kw) if (y + ky * dy, x + kx * dx) == pixel)
        return sum(filters[0, 0, ky, kx] for ky, kx in under)

    matrix, weights = Grid([rows, channels * taps], cell), Grid([channels * taps, maps], weight)
    totals, code = matrix @ weights, case["code"]
    scope: Scope = size | {name: elementwise(curve) for name, curve in CURVES.items()}
    scope |= {name: getattr(math, name) for name in ["ceil", "cos", "pi", "inf"]}
    scope |= {
        "o": o,
        "input": image[0] if "input[c," not in code else image,
        "filter": filters[o, 0] if "filter[c," not in code else filters[o],
        "filters": filters,
        "bias": case["bias"],
        "patch": patch if "patch(" in code else patch(0, oy, ox),
        "matrix": matrix,
        "weights": weights,
        "sums": Grid(
            [maps, size["OH"], ow], lambda o, y, x: totals[y * ow + x, o] + case["bias"][o]
        ),
        "product": Grid(totals.shape, lambda row, o: finish(totals[row, o], o)),
        "output": Grid([size["OH"], ow], lambda y, x: finish(totals[y * ow + x, o], o)),
        "big": Grid([rows, height * width], big),
        "starts": [int(value) for name, _, value, _ in case["cells"] if name == "starts"],
        "padded": padded,
        "cell": cell,
        "channels_of": channels_of,
        "positions": positions,
        "finish": finish,
        "unravel": lambda at, shape: list(positions(*shape))[at],
        "zeros": lambda *shape: Grid(shape, lambda *_: 0),
        "array": matrix_of,
        "exp": cmath.exp,
        "defaultdict": defaultdict,
        "barrier": lambda: None,
    }
    return scope


def numbers_in(text: str) -> tuple[list[float], float]:
    """With the share by which they may have been rounded."""
    found = re.findall(
        r"(-?\d[\d.]*(?:e-?\d+)?)(?: ([kMG])\b)?", text.replace("\N{MINUS SIGN}", "-")
    )
    numbers = [float(digits) * 1000 ** " kMG".index(unit or " ") for digits, unit in found]
    if any(unit for _, unit in found):
        return numbers, 0.05
    return numbers, 0.0 if all(n.is_integer() and abs(n) < 100 for n in numbers) else 0.011


def is_near(a: float, b: float, share: float) -> bool:
    return abs(a - b) <= share * max(abs(a), abs(b)) + (0.051 if share == 0 else 2e-4)


class Notes:
    """The values after `##`. A line must have its own while those above it have theirs."""

    def __init__(self) -> None:
        self.wanted: dict[int, tuple[list[float], float, list[int]]] = {}
        self.holds: dict[int, bool] = {}
        self.missed: dict[int, str] = {}

    def instrument(self, listing: str) -> str:
        program, leading = [], list[tuple[int, int]]()
        for number, line in enumerate(listing.splitlines()):
            code, _, note = line[1:].partition(" ## ")
            code = code.split("  # ")[0]
            depth = len(code) - len(code.lstrip())
            leading = [(other, least) for other, least in leading if least <= depth]
            program.append(code)
            if not note or "?" in note:
                continue
            values, share = numbers_in(note)
            if loop := re.match(r"\s*for (.*?) in ", code):
                watched, depth = loop[1], depth + 4
            elif " += " in code:
                watched, values, share = code.split(" += ")[1], [math.prod(values)], 0.02
            else:
                watched = code.split(" = ")[0].strip()
            program.append(f"{' ' * depth}see({number}, {watched})")
            self.wanted[number] = (values, share, [other for other, _ in leading])
            self.missed[number] = line
            leading.append((number, depth))
        return "\n".join(program)

    def see(self, number: int, *values: float) -> None:
        wanted, share, leading = self.wanted[number]
        pairs = zip(values, wanted, strict=True)
        self.holds[number] = all(is_near(got, want, share) for got, want in pairs)
        if self.holds[number] and all(self.holds[other] for other in leading):
            self.missed.pop(number, None)


def as_figure_has(name: str, made: dict[Any, float], scope: Scope, o: int) -> tuple[str, Any]:
    """Listings write outputs as one map, as all, as a product, or as sums yet to be finished."""
    made = {key if isinstance(key, tuple) else (key,): value for key, value in made.items()}
    if name == "totals":
        name, made = "product", {key: scope["finish"](total, key[1]) for key, total in made.items()}
    if name == "product":
        return "output", {(m, *divmod(row, scope["OW"])): v for (row, m), v in made.items()}
    if name == "output":
        return name, {
            ((o, 0, *key) if len(key) == 1 else (o, *key)[-3:]): v for key, v in made.items()
        }
    return name, {(0, *key)[-2:]: value for key, value in made.items()}


def check(case: Scope) -> None:
    notes, scope = Notes(), scope_of(case)
    program = notes.instrument(case["code"])
    assigned = set(re.findall(r"(?m)^\s*(\w+)(?:\[.*?\])? \+?= ", program))
    scope |= {name: {} for name in re.findall(r"(?m)^\s*(\w+)\[.*?\] = ", program)}
    scope["see"] = notes.see
    exec(program, scope)
    assert not notes.missed, f"never so: {list(notes.missed.values())}"

    compared = len(notes.wanted)
    for own in assigned:
        made = scope.get(own)
        if isinstance(made, Grid):
            made = {at: made[at] for at in positions(*made.shape)}
        if not isinstance(made, dict):
            continue
        name, made = as_figure_has(own, made, scope, case["focus"][0])
        for of, key, value, is_marked in case["cells"]:
            at = tuple(key)
            if of == name and case["is_of_one_invocation"]:
                assert is_marked == (at in made), f"who makes {at}"
            if of == name and at in made:
                assert is_near(made[at], value, 1e-4), f"{own}{key} is {made[at]}, not {value}"
                compared += 1
    # A figure may be at a beat that has made nothing yet.
    assert compared or not case["cells"] or "totals" in assigned or "output" in assigned


def main() -> int:
    faults = 0
    for case in json.load(sys.stdin):
        try:
            check(case)
        except Exception as error:
            faults += 1
            print(f"{error!r}: {error}\n{case['name']}\n{case['code']}\n")
    return min(faults, 1)


if __name__ == "__main__":
    sys.exit(main())
