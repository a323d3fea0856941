import gc
import operator
import weakref

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from landloom import InputError, classify_image
from landloom.core.options import Run
from landloom.sources.image.classifier import PixelClassifier
from landloom.sources.image.rules import parse_rules, quoted

HEAD = 'units = "reflectance"\n'
PIXELS = np.random.default_rng(0).integers(1, 8, (2, 1, 40)) / 8
FEATURES = {
    "red": lambda red, nir: red,
    "NIR": lambda red, nir: nir,
    "nir - 2 * red": lambda red, nir: nir - 2 * red,
    "max(red, -nir + 1)": lambda red, nir: max(red, 1 - nir),
}
SIGNS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}


@pytest.fixture(scope="module")
def scene(tools):
    return tools.scene(tools.raster(PIXELS, ["red", "nir"]), scale=1)


def labels(text, scene):
    classifier = PixelClassifier.bind(parse_rules(text, scene), scene, Run(workers=1))
    return [classifier.model.names[k] for k in classifier.probabilities(scene.grid.window).argmax(0).ravel()]


# Each strategy gives text together with a plain function that means the same.
def comparison(feature, sign, eighths):
    return f"{feature} {sign} {eighths / 8}", lambda *pixel: SIGNS[sign](
        FEATURES[feature](*pixel), eighths / 8
    )


def joined(word, one, other):
    combine = all if word == "and" else any
    return f"({one[0]}) {word} ({other[0]})", lambda *pixel: combine([one[1](*pixel), other[1](*pixel)])


def negated(test):
    return f"not ({test[0]})", lambda *pixel: not test[1](*pixel)


def branch(test, yes, no):
    rest = ["el" + no[0][0], *no[0][1:]] if len(no[0]) > 1 else ["else:", "  " + no[0][0]]
    lines = [f"if {test[0]}:  # a remark", *("  " + line for line in yes[0]), *rest]
    return lines, lambda *pixel: (yes if test[1](*pixel) else no)[1](*pixel)


conditions = st.recursive(
    st.builds(comparison, st.sampled_from(list(FEATURES)), st.sampled_from(list(SIGNS)), st.integers(-4, 8)),
    lambda inner: st.builds(joined, st.sampled_from(["and", "or"]), inner, inner) | st.builds(negated, inner),
    max_leaves=3,
)
names = st.sampled_from(["water", "built up", "if", "0101", "101", 'it\'s "x"', "forêt", "__import__"])
trees = st.recursive(
    names.map(lambda name: ([quoted(name)], lambda *pixel: name)),
    lambda inner: st.builds(branch, conditions, inner, inner),
    max_leaves=8,
)


@given(trees, st.sampled_from(["\n", "\r\n"]))
def test_rules_mean_what_they_say(scene, tree, newline):
    lines, meaning = tree
    assert labels(HEAD + newline.join(lines), scene) == [meaning(*pixel) for pixel in PIXELS[:, 0].T]


WORDS = "if elif else and not red ndvi water smooth entropy percentile min optional colours units format"
MARKS = [*"()[]{},.=<>+-*/:'\"#\\\0", "\n", "\n  ", "**", "==", "3", "7", "0.5", "1e999", "1j", "None", "é"]


@settings(max_examples=200)
@given(trees, st.lists(st.tuples(st.floats(0, 1), st.sampled_from(WORDS.split() + MARKS)), max_size=3))
def test_damaged_rules_run_or_are_refused_in_words(scene, tree, edits):
    words = (HEAD + "\n".join(tree[0])).split(" ")
    for place, word in edits:
        words[int(place * (len(words) - 1))] = word
    try:
        assert len(labels(" ".join(words), scene)) == PIXELS.shape[2]
    except InputError as error:
        assert str(error).startswith("The rules")


DOUBLING = "a0 = red\n" + "".join(f"a{n + 1} = a{n} + a{n}\n" for n in range(60))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("water", "declare units"),
        ("format = 2\n" + HEAD + "water", "format 1"),
        (HEAD + "if red < 1:\n  water", "line 2: This `if` needs an `else`"),
        (HEAD + "if red == 1: a\nelse: b", "not a test"),
        (HEAD + "if red < 1: a\nelif ndbi < 0: b\nelse: c", "line 3.*no band swir1, which ndbi needs"),
        (HEAD + "if red.real < 1: a\nelse: b", "not a feature"),
        (HEAD + "x = print('run')\na", "is not one of"),
        (HEAD + "import os", "Expected one class"),
        (HEAD + DOUBLING + "a", "past the limit"),
        (HEAD + "x = " + "-" * 20_000 + "red\na", "too deeply"),
        (HEAD + "x = red" + "+red" * 900 + "\na", "past the limit|too deeply"),
        (HEAD + "#" * 300_000, "past the limit"),
    ],
    ids=lambda value: value[-24:],
)
def test_faults_are_refused(scene, text, message):
    with pytest.raises(InputError, match=message):
        parse_rules(text, scene)


def test_a_tile_is_freed_without_waiting_for_the_collector(scene):
    classifier = PixelClassifier.bind(parse_rules(HEAD + "if red < 0.5: a\nelse: b", scene), scene, Run())
    patch = classifier.features.at(scene.grid.window)
    watched = weakref.ref(patch)
    gc.disable()
    try:
        classifier.model.scores(patch)
        del patch
        assert watched() is None
    finally:
        gc.enable()


def test_percentiles_and_optional_features(scene):
    text = HEAD + "optional = [slope]\nif slope > 0 or red > percentile(red, 50): high\nelse: low"
    assert labels(text, scene) == np.where(PIXELS[0, 0] > np.median(PIXELS[0]), "high", "low").tolist()


def test_reflectance_rules_are_refused_on_unknown_units(tools):
    with pytest.raises(InputError, match=r"units of .* are unknown"):
        parse_rules(HEAD + "water", tools.scene(tools.raster(PIXELS, ["red", "nir"])))


@pytest.mark.parametrize(("spectrum", "code"), [((6, 4, 3, 2, 1), 1), ((12, 17, 25, 32, 42), 5)])
def test_a_scene_of_only_sea_or_only_desert(tools, spectrum, code):
    values = np.reshape(spectrum, (5, 1, 1)) * np.random.default_rng(0).normal(1, 0.03, (5, 20, 20))
    assert (tools.read(classify_image(tools.raster(values, tools.bands), scale=0.01)) == code).all()


def test_the_shipped_rules_ignore_gain_and_offset(planted, tools):
    values = np.where(planted.values, planted.values, np.nan)
    plain = classify_image(tools.raster(values, tools.bands))
    assert plain.legend.names == ["water", "construction", "farmland", "forest_grass", "unused"]
    codes = tools.read(plain)
    assert np.array_equal(codes, tools.read(classify_image(tools.raster(values / 4 + 1000, tools.bands))))
    for stripe, code in enumerate([4, 2, 1]):
        assert np.mean(codes[planted.truth == stripe] == code) > 0.85
