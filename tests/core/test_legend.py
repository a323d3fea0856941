import pytest

from landloom.core.errors import InputError
from landloom.core.legend import Legend, choose_legend, load_legend, shipped_legends


def test_the_shipped_legends_have_their_classes():
    campus = ["study", "residence", "hospital", "park", "gym", "playground", "water", "theater"]
    assert load_legend("campus").names == campus
    assert {"residential", "commercial", "industrial", "public", "water"} < set(load_legend("urban").names)


def test_a_legend_as_people_type_it(tmp_path):
    text = '[classes]\nallotment = "vegetable plots"\n\n[classes.solar_farm]\ncolor = "Navy"\nlbcs = 4300\n'
    (tmp_path / "mine.toml").write_bytes(text.replace("\n", "\r\n").encode("utf-8-sig"))
    allotment, solar = load_legend(tmp_path / "mine.toml").classes.values()
    assert allotment.scenes == ("vegetable plots",)
    assert (solar.title, solar.colour, solar.lbcs) == ("Solar farm", "#000080", "4300")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[classes.park]\nscene = 'a park'", "classes.park.scene: there is no such option"),
        ("[classes.park]\ncolour = 'grene'", "grene"),
        ("[classes.park]\n[classes.Park]", "differ by more than case"),
        ("[classes.park", "not valid TOML"),
        ("[classes.park]\nuses = 'parc'", "parc is none of built_up"),
        ("extends = 'mine.toml'", "extends itself"),
        ("extends = 'urbane'", "neither a file nor one of campus, planning, urban"),
        ("extends = 'urban'\nwithout = 'sea'", "without names sea"),
        ("format = 2\n[classes.park]", "made by a later landloom"),
    ],
)
def test_a_faulty_legend_names_the_fault(tmp_path, text, message):
    (tmp_path / "mine.toml").write_text(text)
    with pytest.raises(InputError, match=message):
        load_legend(tmp_path / "mine.toml")


def test_labels_make_a_legend_with_distinct_colours():
    assert choose_legend(None, ["b", "a", None, "B"]).names == ["a", "b"]
    assert len(set(Legend.from_names(map(str, range(250))).colours.values())) == 250
    with pytest.raises(InputError, match="1 to 250 classes"):
        Legend.from_names(map(str, range(251)))


def test_meanings_are_many_to_many():
    legend = load_legend({"classes": {"town": {"means": {"image": ["Roof", "road"]}}, "road": {}}})
    table = legend.meanings("image", ["roof", "road", "sea"])
    assert table.tolist() == [[True, False], [True, True], [False, False]]


def without_titles(legend):
    return {name: entry.model_dump(exclude={"title"}) for name, entry in legend.classes.items()}


@pytest.mark.parametrize("name", ["urban", "planning"])
def test_a_shipped_name_brings_everything_but_its_title(name):
    shipped = load_legend(name)
    retitled = load_legend({"classes": {key: {"title": f"Klasse {key[::-1]}"} for key in shipped.names}})
    assert without_titles(retitled) == without_titles(shipped)


@pytest.mark.parametrize("name", shipped_legends())
def test_a_legend_is_the_same_when_saved_and_read(name):
    legend = load_legend(name).extended(["Wohnen", "Bakery", "X9"])
    assert Legend.parse(legend.model_dump()).model_dump() == legend.model_dump()


def test_changing_a_loaded_legend_changes_no_other():
    before = load_legend("urban").model_dump()
    spoiled = load_legend("urban")
    spoiled.classes["forest"].means["photos"] = ()
    del spoiled.classes["water"]
    assert load_legend("urban").model_dump() == before
    assert Legend.from_names(["forest"]).classes["forest"].means["photos"] == ("forest",)


def test_a_legend_extends_another(tmp_path):
    (tmp_path / "base.toml").write_text('extends = "urban"\nwithout = "farmland"\n[classes.cemetery]')
    (tmp_path / "mine.toml").write_text('extends = "base.toml"\n[classes.Water]\ntitle = "Eau"')
    legend, urban = load_legend(tmp_path / "mine.toml"), load_legend("urban")
    assert legend.names == [*(name for name in urban.names if name != "farmland"), "cemetery"]
    assert legend.classes["water"].model_dump() == urban.classes["water"].model_dump() | {"title": "Eau"}
    assert legend.classes_of_tag("landuse=cemetery") == ["cemetery"]
    assert legend.classes_of_tag("leisure=park") == ["recreation"]


def test_classes_are_read_by_name_or_else_by_title():
    legend = load_legend({"classes": {"Wohnen": {}, "Gewerbe": {}, "Z3": {"title": "Forêt"}, "Z4": {}}})
    table = legend.meanings("buildings", ["residential", "industrial", "public"])
    assert table.astype(int).tolist() == [[1, 0, 0, 0], [0, 1, 0, 0], [0, 0, 0, 0]]
    assert legend.classes_of_tag("natural=wood") == legend.classes_of_words("Bosque") == ["Z3"]
    assert list(legend.colours.values())[:3] == [
        load_legend("urban").colours[name] for name in ("residential", "industrial", "forest")
    ]


def test_a_narrow_class_does_not_swallow_its_neighbours():
    legend = Legend.from_names(["house", "Bakery", "Solar farm", "Light industrial", "Heavy industrial"])
    assert legend.classes_of_tag("building=apartments") == legend.classes_of_words("Tower blocks") == []
    assert not legend.meanings("photos", ["flats", "shop"]).any()
    assert legend.classes_of_words("Supermarket") == legend.classes_of_words("Cropland") == []
    assert legend.classes_of_words("Solar farms (planned)") == ["Solar farm"]
    assert legend.classes_of_words("M-2 Heavy Industrial District") == ["Heavy industrial"]


def test_the_classes_of_a_users_examples_are_read_by_their_meaning():
    table = load_legend("urban").meanings("image", ["Nadelwald", "cloud"])
    assert table.sum() == table[0, load_legend("urban").names.index("forest")] == 1


def test_a_rare_kind_does_not_take_the_evidence_of_the_common_one():
    legend = load_legend({"extends": "urban", "classes": {"Mobile homes": {}, "Hotels": {}, "Schools": {}}})
    footprints = legend.meanings("buildings", ["house", "residential", "commercial", "public"])
    assert not footprints[:, -3:].any()
    assert legend.meanings("photos", ["house", "hotel", "school"])[:, -3:].astype(int).tolist() == [
        [0, 0, 0],
        [0, 1, 0],
        [0, 0, 1],
    ]
