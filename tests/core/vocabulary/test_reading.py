import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from landloom.core.legend import load_legend
from landloom.core.vocabulary.lexicon import languages
from landloom.core.vocabulary.reading import mentions, read_uses
from landloom.core.vocabulary.uses import all_uses, covering, lineage

PLANNING, URBAN = load_legend("planning"), load_legend("urban")

READINGS = {
    "the main noun decides": {
        "Church parking lot": "parking",
        "Commercial forest": "forest",
        "Parking de l'hôpital": "parking",
        "Waldfriedhof": "open_space",
        "Buildings for manufacturing": "industrial",
    },
    "park yields to any other term": {
        "Logistics park": "industrial",
        "Trailer park": "single_family",
        "Parque eólico": "industrial",
        "Gewerbepark": "industrial",
        "Riverside park": "open_space",
    },
    "other words narrow it": {
        "Residential": "single_family multi_family",
        "High density residential": "multi_family",
        "High density commercial": "retail office",
        "Residential - Detached": "single_family",
        "Commercial: Warehouse": "industrial",
        "Habitat collectif": "multi_family",
    },
    "negation": {
        "Non-residential": "",
        "No retail or offices": "",
        "Industrial use prohibited": "",
        "Nichtwohngebäude": "",
        "No residencial": "",
        "Nicht für Wohnen": "",
        "Non destiné à l'habitation": "",
        "Non-irrigated arable land": "farmland",
        "Industrial (no housing)": "industrial",
        "District No. 5 Industrial": "industrial",
    },
    "vacancy": {
        "Vacant retail and offices": "vacant",
        "Industriebrache": "vacant",
        "Former quarry lake": "water",
    },
    "mixtures and lists": {
        "Shop with flats": "mixed_use",
        "Wohn- und Bürogebäude": "mixed_use",
        "Residential-Commercial": "mixed_use",
        "Mixed forest": "forest",
        "Schools, farms and woods": "institutional farmland forest",
    },
    "abbreviations and slips": {
        "3FAM": "multi_family",
        "SingleFamily": "single_family",
        "RSTRNTS": "retail",
        "SUPERMARK": "retail",
        "Wharehouse": "industrial",
        "Gruenflaeche": "open_space",
    },
    "names, overlays and codes say nothing": dict.fromkeys(
        [
            "Forest Hills",
            "Church Street",
            "Airport noise",
            "Wasserschutzgebiet",
            "Les Halles",
            "C-1",
            "",
            "7",
        ],
        "",
    ),
}


@pytest.mark.parametrize("rule", READINGS)
def test_values_are_read_by_their_meaning(rule):
    assert {value: " ".join(PLANNING.classes_of_words(value)) for value in READINGS[rule]} == READINGS[rule]


def test_a_legend_without_mixed_use_gets_the_parts():
    assert URBAN.classes_of_words("Mixed use") == ["residential", "commercial"]
    assert URBAN.classes_of_words("Mixed use, primarily residential") == ["residential"]
    assert URBAN.classes_of_words("Shop with flats") == ["commercial"]


def test_a_name_is_mentioned_only_whole_and_affirmed():
    found = [mentions(text, "blue zone") for text in ("Old Blue Zones", "not blue zone", "blue zoned")]
    assert found == [True, False, False]
    assert not mentions("R-1", "1")


def test_the_tree_and_the_languages_name_only_uses_that_exist():
    grammar = {"and", "of", "with", "not", "non", "banned", "mainly", "plain", "none"}
    names = {
        sense.name for language in languages() for senses in language.senses.values() for sense in senses
    }
    assert names - grammar == set(all_uses())
    for use in all_uses():
        assert covering([use], {"all": ["built_up", "open", "water", "vacant"]}) == ["all"], lineage(use)


WORDS = sorted({word for language in languages() for word in language.words} | set("-/,():&"))


@settings(max_examples=200, deadline=None, database=None)
@given(st.lists(st.sampled_from(WORDS) | st.text(max_size=60), max_size=6), st.sampled_from(["", " "]))
def test_any_text_gives_uses_or_nothing(words, joint):
    assert {sense.name for sense in read_uses(joint.join(words))} <= set(all_uses())
