import pytest

from landloom.core.errors import InputError
from landloom.core.legend import Legend, choose_legend, load_legend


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
