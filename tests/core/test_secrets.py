import pytest

from landloom.core.secrets import without_secrets


@pytest.mark.parametrize(
    ("text", "safe"),
    [
        ("https://me:pw@host.example/a.tif?sig=1", "https://host.example/a.tif"),
        ("https://token@host.example/a.tif", "https://host.example/a.tif"),
        ("/vsizip//vsicurl/http://me:p%40w@host.example/a.zip", "/vsizip//vsicurl/http://host.example/a.zip"),
        ("http:/me:p/w@x@host.example/a.tif is missing.", "http:/host.example/a.tif is missing."),
        ("/vsicurl?header.Authorization=Bearer%20x&url=http://host.example/a.tif", "/vsicurl"),
        ("PG:dbname=gis password='a b' user=me", "PG:dbname=gis password= user=me"),
    ],
)
def test_secrets_are_cut_from_addresses(text, safe):
    assert without_secrets(text) == safe


@pytest.mark.parametrize(
    "text",
    ["http://host.example:8080/tile@2x.png", "C:/data/me@home/a.tif", "Is it a.tif? Ask you@example.org."],
)
def test_other_text_stays(text):
    assert without_secrets(text) == text
