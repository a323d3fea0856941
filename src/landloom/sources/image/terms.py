"""The language of features: bands, indices, texture, terrain, context, and arithmetic on them.

Text is parsed into a syntax tree, and only the forms below are accepted from it. Nothing is executed.
"""

import ast
import warnings
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from landloom.core.errors import InputError, listed
from landloom.sources.image.bands import SPECTRUM
from landloom.sources.image.scene import Scene
from landloom.sources.image.texture import MEASURES

INDICES = {
    "ndvi": "(nir - red) / (nir + red)",
    "ndbi": "(swir1 - nir) / (swir1 + nir)",
    "ndwi": "(green - nir) / (green + nir)",
    "mndwi": "(green - swir1) / (green + swir1)",
    "ndmi": "(nir - swir1) / (nir + swir1)",
    "nbr": "(nir - swir2) / (nir + swir2)",
    "ndti": "(swir1 - swir2) / (swir1 + swir2)",
    "ngrdi": "(green - red) / (green + red)",
    "ndre": "(nir - rededge1) / (nir + rededge1)",
    "bsi": "(swir1 + red - nir - blue) / (swir1 + red + nir + blue)",
    "savi": "1.5 * (nir - red) / (nir + red + 0.5)",
    "evi": "2.5 * (nir - red) / (nir + 6 * red - 7.5 * blue + 1)",
}
# Their constants are reflectances.
NEED_REFLECTANCE = ("savi", "evi")
CONTEXT_WIDTHS = (3, 7, 15, 31, 63)
TEXTURE_LEVELS = 32
TEXTURE_PERCENTILES = (0.1, 99.9)
MAX_CHARACTERS = 200_000
MAX_STEPS = 5_000
MAX_NESTING = 100
MAX_HALO = 128

# Where reflectance is known, these keep a desert from passing for haze, and open sea for land.
_THICKEST_HAZE = {"coastal": 0.13, "blue": 0.1, "green": 0.07, "red": 0.04}
_DIMMEST_LAND = 0.3

_OPERATORS: dict[type, str] = {ast.Add: "add", ast.Sub: "subtract", ast.Mult: "multiply", ast.Div: "divide"}
_PLAIN = {"abs": ("absolute", 1), "sqrt": ("sqrt", 1), "min": ("minimum", 2), "max": ("maximum", 2)}
_WINDOWED = ("smooth", "spread", "roughness", *MEASURES)


@dataclass(frozen=True)
class Term:
    """One step of a feature: an operation, the terms that it acts on, and its own constant."""

    op: str = field(compare=False)
    args: tuple["Term", ...] = field(default=(), compare=False)
    value: Any = field(default=None, compare=False)
    # The whole term written out. Comparing this spares walking the steps at every look-up.
    key: str = field(init=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "key", f"{self.op}:{self.value}({','.join(a.key for a in self.args)})")
        if self.key.count("(") > MAX_STEPS or self.depth > MAX_NESTING or self.halo > MAX_HALO:
            raise InputError(
                f"A feature is past the limit of {MAX_STEPS:,} steps, {MAX_NESTING} levels, or "
                f"{MAX_HALO} pixels of reach."
            )

    @cached_property
    def depth(self) -> int:
        """The longest chain of steps."""
        return 1 + max((arg.depth for arg in self.args), default=0)

    @cached_property
    def halo(self) -> int:
        """How many pixels away the term looks."""
        if self.op == "percentile":
            return 0
        own = self.value[0] // 2 if self.op == "glcm" else {"blur": self.value, "slope": 1}.get(self.op, 0)
        return int(own + max((arg.halo for arg in self.args), default=0))

    def walk(self) -> Iterator["Term"]:
        """Yield the terms that are computed for each pixel, stopping at the scene's percentiles."""
        yield self
        if self.op != "percentile":
            for arg in self.args:
                yield from arg.walk()


def number(value: float) -> Term:
    """Make a constant."""
    return Term("number", value=float(value))


def percentile(term: Term, rank: float) -> Term:
    """Make the value below which `rank` percent of the scene lies."""
    return Term("percentile", (term,), float(rank))


def smooth(term: Term, width: int) -> Term:
    """Make a mean over `width` pixels, weighted towards the centre, from blurs of doubling reach."""
    return term if width == 1 else Term("blur", (smooth(term, width // 2),), (width + 1) // 4)


def texture(term: Term, measure: str, window: int, levels: int, low: Term, high: Term) -> Term:
    """Make one GLCM measure. The others of the same window come at no further cost."""
    return Term("pick", (Term("glcm", (term, low, high), (window, levels)),), MEASURES.index(measure))


def bands_of(terms: Iterable[Term]) -> set[str]:
    """Name the bands that terms read at each pixel."""
    return {part.value for term in terms for part in term.walk() if part.op == "band"}


def parse_text(text: str) -> list[ast.stmt]:
    """Parse text into statements, without running them."""
    if len(text) > MAX_CHARACTERS:
        raise InputError(f"The text is past the limit of {MAX_CHARACTERS:,} characters.")
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return ast.parse(text).body
    except SyntaxError as error:
        raise InputError(f"line {error.lineno or 1}: {error.msg}.") from None
    except (ValueError, RecursionError, MemoryError):
        raise InputError("The text is nested too deeply, or is not plain text.") from None


def literal_number(node: ast.expr) -> float | None:
    """Give the value of a plain number, or None for anything else."""
    if isinstance(node, ast.Constant) and type(node.value) in (int, float):
        value: Any = node.value
        return float(value) if abs(value) < 1e30 else None
    return None


@dataclass
class FeatureParser:
    """Turns expressions into terms for one scene.

    Attributes
    ----------
    relative
        Whether a band means its value relative to the scene, rather than as it is read.
    defined
        Names that a rules file has given to its own features.
    """

    scene: Scene
    relative: bool = False
    defined: dict[str, Term] = field(default_factory=dict)

    def features(self, text: str) -> dict[str, Term]:
        """Parse features with commas between them, into terms by their tidied text."""
        try:
            match parse_text(text.strip()):
                case [ast.Expr(ast.Tuple(nodes))] if nodes:
                    return {ast.unparse(node): self.term(node) for node in nodes}
                case [ast.Expr(node)]:
                    return {ast.unparse(node): self.term(node)}
        except RecursionError:
            pass
        raise InputError(f"{text[:80]!r} is not a list of features, such as 'ndvi, smooth(nir, 7)'.")

    def available(self, texts: Iterable[str]) -> dict[str, Term]:
        """Keep those of some features that this scene can supply."""
        found: dict[str, Term] = {}
        for text in texts:
            try:
                found |= self.features(text)
            except InputError:
                continue
        return found

    def term(self, node: ast.expr, user: str = "") -> Term:
        """Translate an expression. `user` is the index whose formula it is, for messages."""
        if (value := literal_number(node)) is not None:
            return number(value)
        match node:
            case ast.Name(name):
                return self._named(name.lower(), user)
            case ast.UnaryOp(ast.USub(), operand):
                return Term("negative", (self.term(operand, user),))
            case ast.BinOp(left, operator, right) if type(operator) in _OPERATORS:
                return Term(_OPERATORS[type(operator)], (self.term(left, user), self.term(right, user)))
            case ast.Call(ast.Name(name), arguments, []):
                return self._called(name.lower(), arguments, ast.unparse(node))
        raise InputError(f"{ast.unparse(node)[:80]} is not a feature, a number, or + - * / of them.")

    def _named(self, name: str, user: str) -> Term:
        scene = self.scene
        if name in self.defined and user not in INDICES:
            return self.defined[name]
        if (name := scene.aliases.get(name, name)) in scene.bands:
            return self._relative(name) if self.relative else Term("band", value=name)
        if name in NEED_REFLECTANCE and (self.relative or not scene.reflectance):
            raise InputError(
                f"{name} needs reflectance. Give the units of {scene.name} with --scale and --offset."
            )
        if name in INDICES:
            return self.term(ast.parse(INDICES[name], mode="eval").body, name)
        if name in ("elevation", "slope"):
            if scene.dem is None:
                raise InputError(f"{name} needs a DEM. Give one with --dem.")
            return Term("elevation") if name == "elevation" else Term("slope", (Term("elevation"),))
        has = f"Its bands are {listed(scene.bands)}; name them with --bands or --sensor."
        if name in SPECTRUM:
            needed = f", which {user} needs" if user else ""
            raise InputError(f"{scene.name} has no band {name}{needed}. {has}")
        raise InputError(
            f"{name} is not a band of {scene.name}, elevation, slope or {listed(INDICES)}. {has}"
        )

    def _relative(self, name: str) -> Term:
        """Take off the darkest value, as haze and any offset, and divide by bright near infrared."""

        def dark(name: str) -> Term:
            own = percentile(Term("band", value=name), 0.1)
            if self.scene.reflectance and name in _THICKEST_HAZE:
                own = Term("minimum", (own, number(_THICKEST_HAZE[name])))
            # With no water or shadow in view, nothing is dark in the infrared; but haze is weaker there.
            infrared = name in list(SPECTRUM)[4:] and "red" in self.scene.bands
            return Term("minimum", (own, dark("red"))) if infrared else own

        unit = "nir" if name in SPECTRUM and "nir" in self.scene.bands else name
        bright = Term("subtract", (percentile(Term("band", value=unit), 99), dark(unit)))
        if self.scene.reflectance and unit == "nir":
            bright = Term("maximum", (bright, number(_DIMMEST_LAND)))
        above = Term("subtract", (Term("band", value=name), dark(name)))
        # The floor keeps ratios of the very darkest pixels within their usual range.
        return Term("maximum", (Term("divide", (above, bright)), number(0.001)))

    def _called(self, name: str, arguments: list[ast.expr], text: str) -> Term:
        if name in _PLAIN and len(arguments) == _PLAIN[name][1]:
            return Term(_PLAIN[name][0], tuple(self.term(argument, text) for argument in arguments))
        value = literal_number(arguments[1]) if len(arguments) == 2 else None
        if value is None or name not in (*_WINDOWED, "percentile"):
            raise InputError(
                f"{text[:80]} is not one of abs(x), sqrt(x), min(x, y), max(x, y), percentile(x, rank), "
                f"or f(x, width) where f is {listed(_WINDOWED)}."
            )
        x = self.term(arguments[0], text)
        if name == "percentile":
            if value > 100:
                raise InputError(f"{text}: a percentile is from 0 to 100.")
            return percentile(x, value)
        if name in MEASURES:
            if value not in range(3, 32, 2):
                raise InputError(f"{text}: a texture window is an odd number from 3 to 31.")
            low, high = (percentile(x, rank) for rank in TEXTURE_PERCENTILES)
            return texture(x, name, int(value), TEXTURE_LEVELS, low, high)
        if value not in CONTEXT_WIDTHS:
            raise InputError(f"{text}: the width is one of {listed(CONTEXT_WIDTHS)}.")
        width = int(value)
        if name == "smooth":
            return smooth(x, width)
        if name == "roughness":
            return smooth(Term("absolute", (Term("subtract", (x, smooth(x, 3))),)), width)
        squares, mean = smooth(Term("multiply", (x, x)), width), smooth(x, width)
        variance = Term("subtract", (squares, Term("multiply", (mean, mean))))
        return Term("sqrt", (Term("maximum", (variance, number(0))),))
