import io
import os
import sys

import cv2
import numpy as np
import pytest
from PIL import Image

from bench import UserError
from bench.data import image_files, image_loader
from tests.helpers import labels_of, load, write

NOISE = np.random.default_rng(0).integers(0, 256, (40, 30, 3), dtype=np.uint8)


def encoded(pixels, kind="PNG", **options):
    buffer = io.BytesIO()
    (pixels if isinstance(pixels, Image.Image) else Image.fromarray(pixels)).save(buffer, kind, **options)
    return buffer.getvalue()


def folder(root, *names):
    for name in names:
        write(root / name, encoded(NOISE))
    return root


def pixels_of(data, color=False):
    return image_files.decode_image(data, "x", color)[0]


def test_pure_red_is_76_in_grey_and_first_in_colour():
    red = encoded(np.full((2, 2, 3), (255, 0, 0), np.uint8))
    assert pixels_of(red)[0, 0] == 76
    assert pixels_of(red, color=True)[0, 0].tolist() == [255, 0, 0]


def test_order_is_sorted_whatever_the_file_system_says(tmp_path):
    dataset, _ = load("images", path=folder(tmp_path, "10/b.png", "2/a.png", "10/a.png", "1/z.png"))
    assert dataset.classes == ("1", "2", "10")
    assert dataset.samples == ["1/z.png", "10/a.png", "10/b.png", "2/a.png"]
    assert dataset.X.dtype == np.uint8


@pytest.mark.skipif(sys.platform != "linux", reason="other systems have no such names")
def test_names_that_are_not_ascii_or_not_even_utf8(tmp_path):
    dataset, _ = load("images", path=folder(tmp_path, "猫/é.png", os.fsdecode(b"dog/\xff.png")))
    assert dataset.samples == ["dog/\\xff.png", "猫/é.png"]


def test_clutter_is_skipped_and_counted_and_content_decides(tmp_path):
    folder(tmp_path, "a/1.JPG", "__MACOSX/a/1.png")
    write(tmp_path / "b/noextension", encoded(NOISE, "GIF"))
    for name in ("README.md", "a/.DS_Store", "a/Thumbs.db", "a/._a.jpg", "b/notes.txt"):
        write(tmp_path / name, "junk")
    dataset, notes = load("images", path=tmp_path)
    assert dataset.samples == ["a/1.JPG", "b/noextension"]
    assert "skipped 5 file" in notes
    assert "skipped 1 file(s) that are not images" in notes


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "BMP", "GIF", "TIFF", "WEBP", "PPM"])
def test_bad_images_are_all_named_and_skipping_is_opt_in(tmp_path, kind):
    whole = encoded(NOISE, kind)
    write(folder(tmp_path, "a/1.png", "b/1.png") / "a/cut.jpg", whole[: len(whole) * 2 // 3])
    write(tmp_path / "b/empty.png", b"")
    with pytest.raises(UserError, match=r"(?s)a/cut.jpg.*b/empty.png.*skip_unreadable"):
        load("images", path=tmp_path)
    dataset, notes = load("images", path=tmp_path, skip_unreadable=True)
    assert len(dataset) == 2
    assert "2 file(s) that cannot be read" in notes


@pytest.mark.parametrize("progressive", [False, True])
def test_a_sound_jpeg_with_grey_corners_is_read_in_silence(capfd, progressive):
    framed = np.pad(NOISE[..., 0], 32, constant_values=128)
    np.testing.assert_allclose(pixels_of(encoded(framed, "JPEG", quality=100, progressive=progressive)), framed, atol=2)
    assert capfd.readouterr().err == ""


def test_a_jpeg_with_grey_corners_is_read_despite_a_mistyped_exif_tag():
    framed, exif = np.pad(NOISE[..., 0], 32, constant_values=128), Image.Exif()
    exif.update({0x0112: 3, 0x011A: 72.0})
    as_fraction, as_text = b"\x01\x1a\x00\x05", b"\x01\x1a\x00\x02"
    data = encoded(framed, "JPEG", quality=100, exif=exif)
    assert data.count(as_fraction) == 1
    np.testing.assert_allclose(pixels_of(data.replace(as_fraction, as_text)), framed[::-1, ::-1], atol=2)


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize(("kind", "mode"), [("JPEG", "RGB"), ("PNG", "RGB"), ("PNG", "RGBA"), ("WEBP", "RGB")])
def test_exif_orientation(orientation, kind, mode):
    from PIL import ImageOps

    exif = Image.Exif()
    exif[0x0112] = orientation
    data = encoded(Image.fromarray(NOISE).convert(mode), kind, exif=exif, subsampling=0)
    expected = np.asarray(ImageOps.exif_transpose(Image.open(io.BytesIO(data))).convert("RGB"))
    np.testing.assert_allclose(pixels_of(data, color=True), expected, atol=3)


@pytest.mark.parametrize(("mode", "kind"), [("RGBA", "PNG"), ("LA", "PNG"), ("P", "PNG"), ("RGBA", "GIF")])
def test_strokes_on_a_transparent_ground_land_on_white(mode, kind):
    strokes = np.zeros((4, 4, 4), np.uint8)
    strokes[1, :, 3] = 255
    assert pixels_of(encoded(Image.fromarray(strokes).convert(mode), kind))[:, 0].tolist() == [255, 0, 255, 255]


@pytest.mark.parametrize("kind", ["PNG", "TIFF"])
def test_16_bits_are_scaled_not_clipped(kind):
    assert pixels_of(encoded(np.array([[0, 257, 25700, 65535]], np.uint16), kind)).tolist() == [[0, 1, 100, 255]]


def test_mixed_sizes(tmp_path):
    write(folder(tmp_path, "a/tall.png") / "b/wide.png", encoded(NOISE.transpose(1, 0, 2)))
    with pytest.raises(UserError, match="a/tall.png is 30x40 and b/wide.png is 40x30.*`size"):
        load("images", path=tmp_path)
    assert load("images", path=tmp_path, size=(8, 6), color=True)[0].X.shape == (2, 6, 8, 3)


def test_nested_class_folders(tmp_path):
    dataset, _ = load("images", path=folder(tmp_path, "f/ann/1.png", "m/bo/1.png", "f/x/1.png", "m/x/1.png"))
    assert labels_of(dataset) == ["ann", "f/x", "bo", "m/x"]


def test_train_and_test_folders_give_the_split(tmp_path):
    names = [f"set/{part}/{name}/1.png" for part in ("Test", "train") for name in "ab"]
    dataset, _ = load("images", path=folder(tmp_path, *names))
    assert (labels_of(dataset), dataset.is_test.tolist()) == (list("abab"), [True, True, False, False])


def test_the_cache_goes_by_content(tmp_path, monkeypatch):
    first = load("images", path=folder(tmp_path, "a/1.png", "b/1.png"))[0]
    with monkeypatch.context() as patch:
        patch.setattr(image_loader, "decode_image", None)
        assert (load("images", path=tmp_path)[0].X == first.X).all()
    before = (tmp_path / "a/1.png").stat()
    os.utime(write(tmp_path / "a/1.png", encoded(NOISE[::-1])), ns=(before.st_atime_ns, before.st_mtime_ns))
    assert (load("images", path=tmp_path)[0].X[0] == first.X[0, ::-1]).all()


def test_an_oversized_image_is_refused_from_its_header(tmp_path):
    write(folder(tmp_path, "a/1.png") / "b/huge.pgm", b"P5\n60000 60000\n255\n")
    with pytest.raises(UserError, match="huge.pgm: larger than the limit"):
        load("images", path=tmp_path)


def test_real_folders(real):
    dataset, notes = load("images", path=real("samples/grimace"))
    assert (dataset.X.shape, len(dataset.classes)) == ((360, 200, 180), 18)
    assert "Thumbs.db" in notes


@pytest.mark.parametrize("parts", [("seg_train/seg_train", "seg_test/seg_test"), ("Training set", "Testing set")])
def test_parts_with_longer_names(tmp_path, parts):
    dataset, _ = load("images", path=folder(tmp_path, *(f"{part}/{c}/1.png" for part in parts for c in "ab")))
    assert (dataset.classes, dataset.is_test.tolist()) == (("a", "b"), [True, True, False, False])


def test_images_keep_their_labels_when_unreadable_ones_are_left_out(tmp_path):
    write(tmp_path / "a/0.png", b"")
    for name, level in (("a/1.png", 10), ("b/2.png", 20), ("b/3.png", 30)):
        write(tmp_path / name, encoded(Image.new("L", (4, 4), level), "PNG"))
    dataset, _ = load("images", path=tmp_path, skip_unreadable=True)
    assert (dataset.X[:, 0, 0].tolist(), dataset.y.tolist()) == ([10, 20, 30], [0, 1, 1])


@pytest.mark.parametrize("options", [{}, {"progressive": True}, {"restart_marker_rows": 1}], ids=str)
@pytest.mark.parametrize("mode", ["L", "RGB", "CMYK"])
@pytest.mark.parametrize("share", [0.6, 0.8, 0.98])
def test_a_cut_jpeg_is_refused_despite_an_end_marker(options, mode, share):
    whole = encoded(Image.fromarray(np.tile(NOISE, (3, 3, 1))).convert(mode), "JPEG", **options)
    assert pixels_of(whole + b"a trailer").shape == (120, 90)
    with pytest.raises(image_files.BadImage, match="truncated"):
        pixels_of(whole[: int(share * len(whole))] + b"\xff\xd9")


def test_a_16_bit_tiff_in_which_white_is_zero():
    data = encoded(np.array([[0, 25700, 65535]], np.uint16), "TIFF")
    black_is_zero = b"\x06\x01\x03\x00\x01\x00\x00\x00\x01"
    assert pixels_of(data.replace(black_is_zero, black_is_zero[:-1] + b"\x00")).tolist() == [[255, 155, 0]]


@pytest.mark.parametrize("suffix", [".png", ".tif"])
def test_16_bit_colour_keeps_its_low_bits(suffix):
    data = cv2.imencode(suffix, NOISE[..., ::-1].astype(np.uint16))[1].tobytes()
    pixels, needed = image_files.decode_image(data, "x", True, depth=8)
    assert (pixels.tolist(), needed) == (NOISE.tolist(), 8)
