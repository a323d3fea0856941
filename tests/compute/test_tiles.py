import numpy as np

from landloom.compute.tiles import plan_tiles


def test_tiles_cover_each_pixel_once_and_crop_undoes_the_halo():
    seen = np.zeros((23, 37), int)
    for tile in plan_tiles(seen.shape, size=10, halo=3):
        seen[tile.window.toslices()] += tile.crop(np.ones((tile.padded.height, tile.padded.width), int))
    assert (seen == 1).all()
