"""The largest inputs that are accepted; docs/formats.md lists them."""

MAX_IMAGE_SIDE = 8192


def check_image_size(height: int, width: int) -> None:
    if not (0 < height <= MAX_IMAGE_SIDE and 0 < width <= MAX_IMAGE_SIDE):
        raise ValueError(f"image size {width}×{height} is outside 1 to {MAX_IMAGE_SIDE} a side")
