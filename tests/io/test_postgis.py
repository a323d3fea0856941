"""Layers in a real PostGIS, which these tests start on loopback."""

import os
import shutil
import socket
import subprocess
import tempfile
from contextlib import contextmanager
from datetime import date
from pathlib import Path
from urllib.parse import quote

import geopandas as gpd
import pytest
import shapely

from landloom import InputError, assess, map_land_use
from landloom.io.vectors import read_rows, read_vector, write_vector

psycopg = pytest.importorskip("psycopg")

PASSWORD = "s3cret@/ w0rd"
ODD = 'lots"; DROP TABLE zoning; --%s{}'
TABLES = """
CREATE EXTENSION postgis;
CREATE TABLE lots (gid integer PRIMARY KEY, truth text, geom geometry(Polygon, 32633));
INSERT INTO lots SELECT 100 - 7 * n, CASE WHEN n < 3 THEN 'industrial' ELSE 'residential' END,
    ST_MakeEnvelope(500000 + 30 * n, 5000000, 500030 + 30 * n, 5000030, 32633) FROM generate_series(0, 5) n;
CREATE SCHEMA plan;
CREATE VIEW plan."Zoning" AS
    SELECT truth AS name, ST_Transform(ST_Union(geom), 4326)::geography AS shape FROM lots GROUP BY truth;
CREATE VIEW survey AS SELECT gid, truth AS land_use FROM lots WHERE gid > 70;
CREATE VIEW "lots""; DROP TABLE zoning; --%s{}" AS SELECT gid AS "50% {a}", geom FROM lots;
CREATE TABLE kinds (id uuid PRIMARY KEY, code numeric, size numeric, floors int, built date, lost date,
    tags jsonb, names text[], raw bytea, seen timestamptz, centre geometry, geom geometry);
INSERT INTO kinds VALUES ('00000000-0000-0000-0000-000000000001', 123456789012345678, 1.5, NULL, '1999-12-31',
    'infinity', '{"a": 1}', '{x,y}', 'ab', '2020-01-01 12:00+01', 'SRID=32633;POINT(0 0)',
    'SRID=32633;CURVEPOLYGON(CIRCULARSTRING(0 0, 20 0, 0 0))');
CREATE VIEW nowhere AS SELECT ST_SetSRID(geom, 0) AS geom FROM lots;
CREATE VIEW empty AS SELECT * FROM lots WHERE false;
"""


def free_port():
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        return reserved.getsockname()[1]


@pytest.fixture(scope="module")
def server():
    with new_database() as address:
        yield address


@contextmanager
def new_database():
    """The host, port and name of a new database. The benchmarks use it too."""
    found = sorted(Path("/usr/share/postgresql").glob("*/extension/postgis.control"))
    if not found:
        pytest.skip("needs Debian's packages postgresql and postgresql-postgis")
    programs, port = Path("/usr/lib/postgresql", found[-1].parts[-3], "bin"), free_port()
    user = "postgres" if os.geteuid() == 0 else None  # the server refuses to run as root
    with tempfile.TemporaryDirectory() as folder:

        def run(program, *arguments):
            command = [programs / program, "-D", "data", *arguments]
            subprocess.run(command, cwd=folder, user=user, check=True, stdout=subprocess.DEVNULL)

        Path(folder, "password").write_text(PASSWORD)
        if user:
            for path in (folder, Path(folder, "password")):
                shutil.chown(path, user)
        run(
            "initdb",
            "-U",
            "ann",
            "-A",
            "scram-sha-256",
            "--pwfile=password",
            "-E",
            "UTF8",
            "--no-locale",
            "-N",
        )
        run("pg_ctl", "start", "-l", "log", "-o", f"-h 127.0.0.1 -p {port} -k '' -F")
        try:
            with psycopg.connect(f"postgresql://ann@127.0.0.1:{port}/postgres", password=PASSWORD) as link:
                link.execute(TABLES)
            yield f"127.0.0.1:{port}/postgres"
        finally:
            run("pg_ctl", "stop", "-m", "immediate")


@pytest.fixture
def address(server, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in [name for name in os.environ if name.startswith("PG")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("PGPASSFILE", str(tmp_path / "pgpass"))
    return f"postgresql://ann:{quote(PASSWORD, safe='')}@{server}"


def test_a_map_from_a_database_records_no_password_and_can_be_made_again(address, server, cli, monkeypatch):
    zoning = f"postgresql://ann@{server}?password={quote(PASSWORD, safe='')}&sslmode=prefer&layer=plan.zoning"
    inputs = "--context", zoning, "--by", zoning, "--known", f"{address}?layer=survey", "--id", "gid"
    said = cli("map", address, "--layer", "lots", *inputs, "--dpi", 50, "-o", "out", "--json")
    assert {row["district"] for row in said.json["districts"]} == {"industrial", "residential"}
    first = gpd.read_file("out/landuse.gpkg", layer="regions")
    assert first.gid.tolist() == [65, 72, 79, 86, 93, 100] and first.crs == 32633
    assert first.label.tolist() == first.truth.tolist()
    for text in (
        said.out.encode(),
        said.err.encode(),
        *(file.read_bytes() for file in Path("out").iterdir()),
    ):
        assert b"s3cret" not in text and b"w0rd" not in text
    assert (
        f"postgresql://ann@{server}?sslmode=prefer&layer=plan.zoning" in Path("out/project.toml").read_text()
    )

    with pytest.raises(InputError, match="PGPASSWORD"):
        map_land_use("out/project.toml", "again")
    monkeypatch.setenv("PGPASSWORD", PASSWORD)
    assert map_land_use("out/project.toml", "again").table.label.tolist() == first.label.tolist()
    assert assess("out/landuse.gpkg", address, reference_layer="lots", column="truth").overall_accuracy == 1


def test_the_password_may_be_in_a_file_or_unescaped(address, server):
    assert len(read_vector(f"postgresql://ann:{PASSWORD}@{server}", layer="lots")) == 6
    Path("pgpass").write_text(f"*:*:*:ann:{PASSWORD}\n")
    Path("pgpass").chmod(0o600)
    assert len(read_vector(f"postgresql://ann@{server}", layer="public.lots")) == 6


def test_names_stay_text(address):
    assert read_vector(address, layer=ODD).columns.tolist() == ["50% {a}", "geometry"]
    with pytest.raises(InputError, match="has no table"):
        read_vector(address, layer="lots; DELETE FROM lots")
    assert len(read_rows(address, layer="lots")) == 6


def test_every_type_comes_back_and_can_be_written(address):
    rows = read_vector(address, layer="kinds")
    row = rows.iloc[0]
    assert row[["code", "size", "built", "lost"]].tolist() == [
        123456789012345678,
        1.5,
        date(1999, 12, 31),
        "infinity",
    ]
    assert row[["tags", "names", "raw"]].tolist() == [{"a": 1}, ["x", "y"], b"ab"]
    assert row.id.endswith("0001") and row.seen.hour == 11 and rows.floors.dtype == "Int64"
    assert shapely.area(row.geometry) == pytest.approx(314, abs=1)
    write_vector(rows, "copy.gpkg")
    assert gpd.read_file("copy.gpkg").code[0] == 123456789012345678


@pytest.mark.parametrize(
    ("change", "layer", "message"),
    [
        ((), None, "Say which table .* with --layer"),
        ((), "parcels", "has no table 'parcels'. It has plan.Zoning, empty, kinds, lots"),
        ((), "nowhere", "has no CRS"),
        ((), "empty", "has no rows"),
        (("s3cret", "s3cret2"), "lots", "password authentication failed"),
        (("/postgres", "/town"), "lots", 'database "town" does not exist'),
        (("/postgres", "/postgres?colour=red"), "lots", "invalid URI query parameter"),
    ],
)
def test_a_fault_gets_one_line_without_the_password(address, cli, change, layer, message):
    address = address.replace(*change) if change else address
    said = cli("map", address, *["--layer", layer] * bool(layer), "--known", "truth", "-o", "out")
    assert said.status and said.err.count("\n") == 1 and "s3cret" not in said.err
    with pytest.raises(InputError, match=message):
        read_vector(address, layer=layer, option="--layer")


def test_a_database_that_cannot_be_reached_is_named():
    with socket.socket() as closed, pytest.raises(InputError, match="Connection refused") as caught:
        closed.bind(("127.0.0.1", 0))
        read_vector(f"postgresql://ann:s3cret@127.0.0.1:{closed.getsockname()[1]}/town", layer="lots")
    assert "ann@127.0.0.1" in str(caught.value) and "s3cret" not in str(caught.value)


def test_the_other_commands_read_a_database_too(address, cli):
    commands = (
        ("buildings label", "-o", "uses.gpkg"),
        ("sample", "--map-column", "truth", "--size", 4, "-o", "sample.csv"),
        ("draw", "--column", "truth", "-o", "map.html"),
    )
    for name, *flags in commands:
        said = cli(*name.split(), address, "--layer", "lots", *flags, "--json")
        assert said.status == 0, said.err
        assert b"s3cret" not in (said.out + said.err).encode() + Path(flags[-1]).read_bytes()
