"""Threshold trees, as people read and write them.

    units = "reflectance"
    greenness = smooth(ndvi, 3)
    if mndwi > 0.1 and nir < 0.08:
        water
    elif greenness < 0.3:
        "built up", 0.8
    else:
        vegetation

The text is parsed, checked against the few forms that are allowed, and never executed.
"""

import ast
import keyword
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from landloom.core.arrays import Singles
from landloom.core.errors import InputError, listed
from landloom.core.legend import label_key
from landloom.sources.image.features import FeatureTile
from landloom.sources.image.scene import Scene
from landloom.sources.image.terms import MAX_CHARACTERS, FeatureParser, Term, literal_number, parse_text

SHIPPED = Path(__file__).parent
FORMAT = 1
MAX_DEPTH = 100
_COMPARISONS: dict[type, str] = {
    ast.Lt: "less",
    ast.LtE: "less_equal",
    ast.Gt: "greater",
    ast.GtE: "greater_equal",
}


@dataclass(frozen=True)
class Leaf:
    """A class, and the probability that a pixel which ends here belongs to it."""

    name: str
    confidence: float = 1.0


@dataclass(frozen=True)
class Branch:
    """A test, as written and as a term, and where pixels go that pass and fail it."""

    text: str
    test: Term
    yes: "Branch | Leaf"
    no: "Branch | Leaf"


@dataclass(frozen=True)
class Rules:
    """A parsed tree, its classes with their colours (or ""), and the text that it came from."""

    root: Branch | Leaf
    colours: dict[str, str]
    text: str

    @property
    def names(self) -> list[str]:
        """The classes, in order."""
        return list(self.colours)

    @property
    def terms(self) -> list[Term]:
        """Every test."""
        return [node.test for node in walk(self.root) if isinstance(node, Branch)]

    def scores(self, patch: FeatureTile, exact: bool = True) -> Singles:
        """Give probabilities as (classes, rows, columns), NaN where there is no data."""
        leaves: list[Leaf] = []
        reached = np.zeros(patch.valid.shape, np.uint16)
        # A loop, because a recursive closure is a cycle, and would hold the patch until a collection.
        waiting = [(self.root, patch.valid)]
        while waiting:
            node, here = waiting.pop()
            if isinstance(node, Leaf):
                leaves.append(node)
                reached += here * np.uint16(len(leaves))
            elif here.any():
                passed = patch.plane(node.test) > 0
                waiting += [(node.yes, here & passed), (node.no, here & ~passed)]
        table = np.full((len(self.names), 1 + len(leaves)), np.nan, np.float32)
        for column, leaf in enumerate(leaves, 1):
            # However doubtful a leaf is, its own class stays the likeliest.
            table[:, column] = min((1 - leaf.confidence) / max(len(table) - 1, 1), leaf.confidence * 0.99)
            table[self.names.index(leaf.name), column] = leaf.confidence
        return table.take(reached, axis=1)


def walk(node: Branch | Leaf) -> Iterator[Branch | Leaf]:
    """Yield a node and all below it, in the order in which they are written."""
    yield node
    if isinstance(node, Branch):
        yield from walk(node.yes)
        yield from walk(node.no)


def quoted(name: str) -> str:
    """Write a class's name as the rules need it."""
    plain = name.isascii() and name.isidentifier() and not keyword.iskeyword(name)
    return name if plain else repr(name)


def read_rules(source: Any, scene: Scene) -> Rules:
    """Read a rules file, or the shipped one of that name."""
    path = Path(source)
    if not path.is_file():
        shipped = {file.stem: file for file in SHIPPED.glob("*.rules")}
        if path.name not in shipped:
            raise InputError(f"The rules {source} are neither a file nor one of {listed(shipped)}.")
        path = shipped[path.name]
    try:
        with path.open(encoding="utf-8-sig") as file:
            text = file.read(MAX_CHARACTERS + 1)
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    return parse_rules(text, scene, path.name)


def parse_rules(text: str, scene: Scene, name: str = "The rules") -> Rules:
    """Parse rules, and check that the scene has their units and all that they test."""
    parser = _Parser(FeatureParser(scene))
    try:
        statements = parse_text(text)
        while statements and isinstance(statements[0], ast.Assign):
            parser.assign(statements.pop(0))
        parser.require_units()
        root = parser.block(statements, 0)
    except (InputError, RecursionError) as error:
        where = f", line {parser.line}" if parser.line else ""
        problem = error if isinstance(error, InputError) else "This is nested too deeply."
        raise InputError(f"{name}{where}: {problem}") from None
    return Rules(root, dict(parser.classes.values()), text)


@dataclass
class _Parser:
    features: FeatureParser
    units: str = ""
    classes: dict[str, tuple[str, str]] = field(default_factory=dict)
    line: int = 0

    def assign(self, statement: ast.stmt) -> None:
        self.line = statement.lineno
        match statement:
            case ast.Assign([ast.Name("format")], value):
                if literal_number(value) != FORMAT:
                    raise InputError(f"This landloom reads rules of format {FORMAT}. Upgrade to read others.")
            case ast.Assign([ast.Name("units")], ast.Constant(units) | ast.Name(units)):
                self._set_units(str(units))
            case ast.Assign([ast.Name("colours" | "colors")], ast.Dict(names, colours)):
                for name, colour in zip(names, colours, strict=True):
                    if not re.fullmatch(r"'(#[0-9a-fA-F]{6})?'", ast.unparse(colour)):
                        raise InputError(f'A colour is written "#rrggbb", not {ast.unparse(colour)[:40]}.')
                    self._add_class(name, ast.unparse(colour).strip("'").lower())
            case ast.Assign([ast.Name("optional")], ast.List(names) | ast.Tuple(names)):
                self.require_units()
                for text in map(ast.unparse, names):
                    if not self.features.available([text]):
                        self.features.defined[text.lower()] = Term("missing")
            case ast.Assign([ast.Name(name)], value):
                self.require_units()
                self.features.defined[name.lower()] = self.features.term(value)
            case _:
                raise InputError("Write a definition as: name = feature.")

    def require_units(self) -> None:
        if not self.units:
            raise InputError('Rules must first declare units = "reflectance" or units = "relative".')

    def block(self, statements: Sequence[ast.stmt], depth: int) -> Branch | Leaf:
        if statements:
            self.line = statements[:2][-1].lineno
        if depth > MAX_DEPTH:
            raise InputError(f"The tree is past the limit of {MAX_DEPTH} tests in a row.")
        match statements:
            case [ast.If(test, yes, no)]:
                if not no:
                    raise InputError("This `if` needs an `else`, so that every pixel gets a class.")
                term = self._test(test)
                return Branch(ast.unparse(test), term, self.block(yes, depth + 1), self.block(no, depth + 1))
            case [ast.Expr(ast.Tuple([name, share]))]:
                if not 0 < (confidence := literal_number(share) or 0) <= 1:
                    raise InputError("The confidence after a class is above 0 and at most 1.")
                return Leaf(self._add_class(name), confidence)
            case [ast.Expr(name)]:
                return Leaf(self._add_class(name))
        raise InputError("Expected one class, or one `if` with its `elif` and `else`. Definitions go first.")

    def _set_units(self, units: str) -> None:
        if units not in ("reflectance", "relative") or self.units:
            raise InputError('Declare the units once, as "reflectance" or "relative".')
        scene = self.features.scene
        if units == "reflectance" and not scene.reflectance:
            raise InputError(
                f"The rules are in reflectance, and the units of {scene.name} are unknown. Give them "
                'with --scale and --offset, or use rules with units = "relative".'
            )
        self.units, self.features.relative = units, units == "relative"

    def _add_class(self, node: ast.expr | None, colour: str = "") -> str:
        match node:
            case ast.Name(name) | ast.Constant(str(name)) if label_key(name) and name.isprintable():
                text = " ".join(name.split())
            case ast.Constant(int(code)) if 0 <= code < 10**9:
                text = str(code)
            case _:
                raise InputError('A class is one word, a whole number, or any name in "quotes".')
        return self.classes.setdefault(label_key(text), (text, colour))[0]

    def _test(self, node: ast.expr) -> Term:
        match node:
            case ast.BoolOp(operator, parts):
                tests = [self._test(part) for part in parts]
                op = "logical_and" if isinstance(operator, ast.And) else "logical_or"
            case ast.UnaryOp(ast.Not(), part):
                return Term("logical_not", (self._test(part),))
            case ast.Compare(first, operators, rest) if all(type(o) in _COMPARISONS for o in operators):
                sides = [self.features.term(side) for side in (first, *rest)]
                tests = [
                    Term(_COMPARISONS[type(o)], (sides[i], sides[i + 1])) for i, o in enumerate(operators)
                ]
                op = "logical_and"
            case _:
                raise InputError(f"{ast.unparse(node)[:80]} is not a test with <, <=, > or >=.")
        term = tests[0]
        for test in tests[1:]:
            term = Term(op, (term, test))
        return term
