import csv

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from landloom.core.errors import InputError
from landloom.core.summary import Summary
from landloom.io import tables
from landloom.io.labels import clean_labels, read_known
from landloom.io.vectors import read_vector

CLEAN = "name,lon,lat\nCafé,-8.61,41.15\nÉcole,-8.62,41.16\n"
SEMICOLONS = CLEAN.replace(",", ";").replace(".", ",")
VARIANTS = {
    "clean": CLEAN.encode(),
    "bom": CLEAN.encode("utf-8-sig"),
    "utf16 with tabs": CLEAN.replace(",", "\t").encode("utf-16"),
    "windows": CLEAN.replace("\n", "\r\n").encode("cp1252"),
    "old mac": CLEAN.replace("\n", "\r").encode(),
    "decimal commas": SEMICOLONS.encode(),
    "separator hint": f"sep=;\n{SEMICOLONS}".encode(),
    "title": f"Survey of Porto, 2024\n\n{CLEAN}".encode(),
    "padded title": f"Survey;;\n;;\n{SEMICOLONS};;\n".encode(),
    "empty rows": CLEAN.replace("\n", "\n\n,,\n").encode(),
    "empty column": CLEAN.replace("\n", ",\n").encode(),
    "commas after the rows alone": CLEAN.replace("5\n", "5,\n").replace("6\n", "6,\n").encode(),
    "details of the export": f"Exported by,Ana,Porto\nOn,Monday,2 May\n{CLEAN}".encode(),
    "groups above the headings": f"Place,Position,\n{CLEAN}".encode(),
    "units": CLEAN.replace("lat\n", "lat\n,(deg),(deg)\n").encode(),
    "notes below": f"{CLEAN}\nSource: the council\n".encode(),
    "joined files": CLEAN.replace("École", "name,lon,lat\nÉcole").encode(),
    "true minus signs": CLEAN.replace("-", "\u2212").encode(),
    "spaces": CLEAN.replace(",", " , ").encode(),
    "long headers": CLEAN.replace("lon,lat", "LNG,Latitude (deg)").encode(),
    "x and y": CLEAN.replace("lon,lat", "X,Y").encode(),
}


def table(tmp_path, content, name="table.csv"):
    (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return tmp_path / name


@pytest.mark.parametrize("variant", VARIANTS)
def test_a_table_as_people_save_it_reads_as_the_clean_one(tmp_path, variant):
    rows = read_vector(table(tmp_path, VARIANTS[variant]))
    assert rows.name.tolist() == ["Café", "École"]
    assert rows.get_coordinates().to_numpy().tolist() == [[-8.61, 41.15], [-8.62, 41.16]]
    assert rows.crs == 4326


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("lon,lat\n1,2\n1,2\n1,5,2,5\n", "row 3 has 4 cells"),
        ("lon,lat\n1,2\n3,north\n", "lat in row 2 is 'north'"),
        ("lon,lat,lat\n1,2,3\n", "more than one column called lat"),
        ('name,lon,lat\n"a,1,2\nb,3,4\n', "quotation marks"),
        ("name,lon,lat\na,1,2\nb,3", "cut short"),
        ("x,y\n500000,4500000\n", "--crs"),
    ],
)
def test_an_ambiguous_table_names_the_cause(tmp_path, content, message):
    with pytest.raises(InputError, match=message):
        read_vector(table(tmp_path, content))


@pytest.mark.parametrize("words", ["usługi przemysł", "жилой лес", "住宅 商业"])
def test_text_in_another_code_page_asks_for_it(tmp_path, words):
    encoding = {"u": "cp1250", "ж": "cp1251"}.get(words[0], "gb18030")
    path = table(tmp_path, "id,use\n1,{}\n2,{}\n".format(*words.split()).encode(encoding))
    with pytest.raises(InputError, match=f"--encoding {encoding}"):
        tables.read_table(path)
    assert tables.read_table(path, encoding).use.tolist() == words.split()
    assert tables.read_table(table(tmp_path, "id,use\n1,forêt\n"), encoding).use[0] == "forêt"


def test_windows_1252_needs_no_option(tmp_path):
    for words in (
        "Fläche m²",
        "Habitação",
        "Næring",
        "l\u2019école 5€",
        "terrain à bâtir",
        "1º andar",
        "bâti",
    ):
        assert tables.read_table(table(tmp_path, f"id,use\n1,{words}\n".encode("cp1252"))).use[0] == words


def test_a_long_cell_is_read_and_the_limit_of_the_csv_module_left_alone(tmp_path):
    limit, long = csv.field_size_limit(), "1 2, " * 100_000 + "3"
    assert tables.read_table(table(tmp_path, f'id,text\n1,"{long}"\n2,b\n')).text.tolist() == [long, "b"]
    assert csv.field_size_limit() == limit


def test_a_name_finds_only_its_own_column():
    columns = pd.DataFrame(columns=["Use (2010)", "Use (2020)", "Name", "name", "Area [ha]"])
    asked = ["use (2020)", "use", "use (2030)", "name", "NAME", "area", "area (m2)"]
    found = ["Use (2020)", None, None, "name", None, "Area [ha]", None]
    assert [tables.find_column(columns, name) for name in asked] == found


@pytest.mark.parametrize("cells", ["1,234.5|2,000", "1.234,5|2.000", "1\xa0234,5|2 000", "1'234.5|2E3"])
def test_marks_between_thousands(cells):
    assert tables.to_numbers(pd.Series(cells.split("|")), "a.csv").tolist() == [1234.5, 2000]


def test_ids_that_a_spreadsheet_formatted_are_found_unless_it_rounded_them():
    known = pd.Series(["7", "1001", "1010", "2.500", "2500", "1234567"])
    ids = pd.Series(["\uff17", "1,001", "1.001E+03", "1.01E+03", "2.500", "1 234 567", "9,999", None])
    plain = ["7", "1001", "1001", "1.01E+03", "2.500", "1234567", "9,999", ""]
    assert tables.plain_ids(ids, known).fillna("").tolist() == plain
    assert tables.plain_ids(pd.Series(["1.000"]), pd.Series(["1", "1000"]))[0] != "1000"


def test_rows_after_an_empty_one_are_kept_though_they_fill_one_cell(tmp_path):
    path = table(tmp_path, "file,label\na.jpg,park\n\nb.jpg,\nSource: the council,\n")
    assert tables.read_table(path).file.tolist() == ["a.jpg", "b.jpg"]


def test_a_table_past_the_limit_is_refused_unread(tmp_path):
    with (tmp_path / "huge.csv").open("wb") as file:
        file.truncate(tables.MAX_BYTES + 1)
    with pytest.raises(InputError, match="limit of 1 GB"):
        tables.read_table(tmp_path / "huge.csv")


def test_formulas_stay_text_and_numbers_stay_numbers(tmp_path):
    cells = pd.DataFrame({"=name": ["=1+1", "@SUM(A1)", "-8.5"], "n": [-1, 2, 3]})
    tables.write_table(cells, tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_text().split() == ["'=name,n", "'=1+1,-1", "'@SUM(A1),2", "-8.5,3"]


@given(st.lists(st.text('ab=+-@;,"é 0\n', min_size=1).map(str.strip).filter(bool), min_size=1, max_size=5))
def test_what_is_written_reads_back(tmp_path_factory, cells):
    path = tmp_path_factory.mktemp("tables") / "out.csv"
    tables.write_table(pd.DataFrame({"id": range(len(cells)), "text": cells}), path)
    assert tables.read_table(path).text.tolist() == cells


def test_spellings_merge_and_codes_stay_apart():
    labels = clean_labels(pd.Series(["Park", " park ", "park", "0101", 101.0, "101", "", None, "Open_Space"]))
    assert labels.fillna("-").tolist() == ["park"] * 3 + ["0101", "101", "101", "-", "-", "Open_Space"]
    assert clean_labels(pd.Series(["OPEN SPACE"]), ["open_space"]).tolist() == ["open_space"]


def test_known_labels_join_by_id_or_row(tmp_path):
    rows, summary = pd.DataFrame({"pin": [7, 8, 9]}), Summary()
    by_id = table(tmp_path, "PIN;Land use\n9;park\n7;shop\n99;farm\n")
    assert read_known(rows, by_id, id="pin", summary=summary).fillna("").tolist() == ["shop", "", "park"]
    assert summary.skipped == {"labels whose pin matches no row": ["99"]}
    by_row = table(tmp_path, "row,lon,label\n2,0,park\n")
    assert read_known(rows, by_row, id=None, summary=summary).fillna("").tolist() == ["", "park", ""]
    with pytest.raises(InputError, match="different labels to one pin: 7"):
        read_known(rows, table(tmp_path, "pin,use\n7,park\n7,shop\n"), id="pin", summary=summary)


def test_a_correction_reaches_a_row_whose_id_is_empty_or_repeated(tmp_path):
    rows, summary = pd.DataFrame({"pin": ["7", "7", None]}), Summary()
    corrections = table(tmp_path, "pin,row,label\n7,2,park\n,3,shop\n")
    assert read_known(rows, corrections, id="pin", summary=summary).fillna("").tolist() == [
        "",
        "park",
        "shop",
    ]
    resorted = read_known(rows[::-1], corrections, id="pin", summary=summary)
    assert resorted.fillna("").tolist() == ["", "park", "park"]
    assert summary.skipped == {"labels with no pin": ["row 2"]}
