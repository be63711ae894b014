import numpy as np
import PIL.Image
import pytest
from numpy.testing import assert_array_equal

import hub
from hub.schema import Image, image_files
from tests.schema.media_samples import column, exif, noise, saved


def animation(pages, format, **options):
    first, *rest = map(PIL.Image.fromarray, pages)
    return saved(first, format, save_all=True, append_images=rest, **options)


@pytest.mark.parametrize("format", ["GIF", "PNG", "WEBP", "TIFF"])
def test_every_frame_of_an_animation(format):
    pages = [np.full((6, 8, 3), (60 * number, 0, 200), np.uint8) for number in range(4)]
    assert_array_equal(
        column(Image(), *image_files.frames(animation(pages, format, lossless=True)))["x"].compute(), pages
    )


def test_pages_of_different_sizes_come_upright():
    pages = [noise(4, 6, 3), noise(9, 2, 3)]
    found = column(Image(), *image_files.frames(animation(pages, "TIFF", exif=exif(6))))["x"].compute()
    for cell, page in zip(found, pages, strict=True):
        assert_array_equal(cell, np.rot90(page, -1))


def test_a_single_picture_is_its_own_frame():
    for data in (saved(noise(4, 4, 3), "JPEG"), saved(noise(4, 4), "GIF"), animation([noise(4, 4, 3)] * 2, "MPO")):
        assert image_files.frames(data) == [data]


def test_too_many_frames_and_a_cut_animation(monkeypatch):
    data = animation([noise(30, 30, seed=seed) for seed in range(4)], "GIF")
    with pytest.raises(hub.SchemaError, match="cut short"):
        image_files.frames(data[:-200])
    monkeypatch.setattr(image_files, "MAX_FRAMES", 3)
    with pytest.raises(hub.SchemaError, match="more than 3 frames"):
        image_files.frames(data)
