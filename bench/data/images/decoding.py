"""One image file's bytes to upright 8-bit pixels."""

from io import BytesIO

import cv2
import numpy as np
from PIL import ExifTags, Image, UnidentifiedImageError

MAX_PIXELS = 175_000_000
FORMATS = ["JPEG", "PNG", "GIF", "BMP", "TIFF", "WEBP", "PPM", "JPEG2000", "AVIF", "SUN"]
SUFFIXES = {".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".gif", ".bmp", ".tif", ".tiff", ".webp", ".jp2"}
SUFFIXES |= {".pgm", ".ppm", ".pbm", ".avif", ".heic", ".heif"}
# EXIF orientation: whether to mirror first, and then the quarter turns anticlockwise.
ORIENTATIONS = {2: (1, 0), 3: (0, 2), 4: (1, 2), 5: (1, 1), 6: (0, 3), 7: (1, 3), 8: (0, 1)}

cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_SILENT)  # our own messages name the file


class NotAnImage(Exception):
    """Neither the content nor the name suggests an image."""


class BadImage(Exception):
    """An image that cannot be used; the message says why."""


def decode_image(data: bytes, name: str, color: bool) -> np.ndarray:
    """Grey (height, width) or RGB (height, width, 3)."""
    too_large = f"larger than the limit of {MAX_PIXELS // 10**6} megapixels"
    try:
        header = Image.open(BytesIO(data), formats=FORMATS)  # reads no pixels
    except Image.DecompressionBombError:
        raise BadImage(too_large) from None
    except (OSError, ValueError, SyntaxError) as error:
        if isinstance(error, UnidentifiedImageError) and not name.lower().endswith(tuple(SUFFIXES)):
            raise NotAnImage from None
        raise BadImage("damaged, or not in a supported format" if data else "empty") from None
    if header.width * header.height > MAX_PIXELS:
        raise BadImage(too_large)
    # Only IMREAD_UNCHANGED keeps transparency, but it does not apply the EXIF orientation.
    transparent = header.has_transparency_data
    flags = cv2.IMREAD_UNCHANGED if transparent else cv2.IMREAD_ANYDEPTH | cv2.IMREAD_ANYCOLOR
    if header.format == "JPEG" and not color:
        flags = cv2.IMREAD_GRAYSCALE  # the file's own brightness channel: quicker, and rounded only once
    try:
        pixels = cv2.imdecode(np.frombuffer(data, np.uint8), flags)
    except cv2.error:
        pixels = None
    if pixels is None:
        raise BadImage("truncated or damaged")
    if transparent and pixels.ndim == 2:  # grey, with one level marked as transparent
        pixels[pixels == header.info.get("transparency")] = 256**pixels.itemsize - 1
    pixels = _to_bytes(pixels)
    if transparent:
        pixels = _upright(_on_white(pixels), header)
    if pixels.ndim == 2:
        return cv2.cvtColor(pixels, cv2.COLOR_GRAY2RGB) if color else pixels
    return cv2.cvtColor(pixels, cv2.COLOR_BGR2RGB if color else cv2.COLOR_BGR2GRAY)


def resize(pixels: np.ndarray, size: tuple[int, int] | None) -> np.ndarray:
    return pixels if size is None else cv2.resize(pixels, tuple(size), interpolation=cv2.INTER_AREA)


def _to_bytes(pixels: np.ndarray) -> np.ndarray:
    """The format's whole range maps to 0..255, by one rule for all files, so that nothing is clipped."""
    if pixels.dtype == np.uint8:
        return pixels
    if pixels.dtype == np.uint16:
        return np.rint(pixels / 257).astype(np.uint8)
    if pixels.dtype.kind == "f" and pixels.min() >= 0 and pixels.max() <= 1:
        return np.rint(pixels * 255).astype(np.uint8)
    raise BadImage(f"its {pixels.dtype} pixels have no known range; save it with 8 or 16 bits")


def _on_white(pixels: np.ndarray) -> np.ndarray:
    if pixels.ndim == 2 or pixels.shape[2] == 3:
        return pixels
    alpha = pixels[..., 3:].astype(np.uint16)
    return ((pixels[..., :3] * alpha + 255 * (255 - alpha) + 127) // 255).astype(np.uint8)


def _upright(pixels: np.ndarray, header: Image.Image) -> np.ndarray:
    orientation = header.getexif().get(ExifTags.Base.Orientation, 1) if "exif" in header.info else 1
    mirror, turns = ORIENTATIONS.get(orientation, (0, 0))
    return np.ascontiguousarray(np.rot90(pixels[:, ::-1] if mirror else pixels, turns))
