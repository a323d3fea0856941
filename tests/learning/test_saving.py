from dataclasses import dataclass

import numpy as np
import pytest

from landloom import InputError
from landloom.learning.saving import Stored, load_model, open_model, save_model


@dataclass(frozen=True)
class Line(Stored):
    slope: np.ndarray

    def is_sound(self):
        return self.slope.ndim == 1


def test_a_part_returns_and_a_damaged_one_is_named(tmp_path):
    path = tmp_path / "my.model"
    save_model(path, "toy", {}, Line(np.arange(2)).to_arrays("good.") | Line(np.eye(2)).to_arrays("bad."))
    with open_model(path, "toy") as (_, arrays):
        assert Line.from_arrays(arrays, "good.").slope.tolist() == [0, 1]
    for prefix in ("bad.", "absent."):
        with pytest.raises(InputError, match=r"my\.model is damaged"), open_model(path, "toy") as (_, arrays):
            Line.from_arrays(arrays, prefix)


@pytest.mark.parametrize(
    "header",
    [b"", b"{}", b"[]", b"[" * 100_000, b'{"format": "x"}', b'{"format": 1, "kind": "toy", "meta": 3}'],
    ids=range(6),
)
def test_an_archive_with_a_bad_header_is_refused(tmp_path, header):
    np.savez(tmp_path / "bad.npz", **{"landloom.json": np.frombuffer(header, "uint8")})
    with pytest.raises(InputError, match="not a whole landloom model"):
        load_model(tmp_path / "bad.npz", "toy")


def test_an_empty_file_and_a_lone_array_are_refused(tmp_path):
    (tmp_path / "empty.npz").touch()
    np.save(tmp_path / "lone.npy", np.eye(2))
    for name in ("empty.npz", "lone.npy"):
        with pytest.raises(InputError, match="not a whole landloom model"):
            load_model(tmp_path / name, "toy")
