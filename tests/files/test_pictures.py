"""Pictures are decoded and scaled as Pillow and torchvision do it, and damaged ones are named."""

import io
import json
import struct
import zlib

import numpy as np
import pytest
from pictures import added, as_torchvision, folders, imported, photo, planes, saved
from PIL import Image, ImageOps
from sets import Part, noise, npz, pack_2, sha256
from users import User, last, softmax

PHOTO = photo(1, 150, 203)
PETS = folders({"cat": 7, "dog": 7})
JPEG = saved(PHOTO, "JPEG")
POINTER = b"version https://git-lfs.github.com/spec/v1\noid sha256:" + b"0" * 64 + b"\nsize 500\n"


def turned(tag: int, form: str) -> bytes:
    exif = Image.Exif()
    exif[0x0112] = tag
    return saved(PHOTO, form, exif=exif, lossless=True)


def opened(file: bytes) -> Image.Image:
    return ImageOps.exif_transpose(Image.open(io.BytesIO(file))).convert("RGB")


FORMS = {
    "JPEG": JPEG,
    "JPEG, 4:4:4": saved(PHOTO, "JPEG", subsampling=0),
    "JPEG, 4:2:2 with restarts": saved(PHOTO, "JPEG", subsampling=1, restart_marker_rows=1),
    "JPEG, progressive": saved(PHOTO, "JPEG", progressive=True),
    "JPEG, grey": saved(PHOTO.convert("L"), "JPEG"),
    "JPEG, grey and progressive": saved(PHOTO.convert("L"), "JPEG", progressive=True),
    "JPEG, CMYK": saved(PHOTO.convert("CMYK"), "JPEG"),
    "JPEG, RGB": saved(PHOTO, "JPEG", keep_rgb=True),
    "JPEG with a second picture": saved(PHOTO, "MPO", save_all=True, append_images=[photo(2)]),
    "JPEG with a film after it": JPEG + b"\0\0\0\x18ftypmp42" + bytes(99),
    "JPEG with stray bytes between headers": JPEG.replace(b"\xff\xdb", b"stray\xff\xdb", 1),
    "JPEG with stray bytes before its end": JPEG[:-2] + b"stray bytes, many of them" + JPEG[-2:],
    "PNG": saved(PHOTO),
    "PNG, grey": saved(PHOTO.convert("L")),
    "PNG, black and white": saved(PHOTO.convert("1")),
    "PNG, palette": saved(PHOTO.quantize(16)),
    "PNG, opaque alpha": saved(PHOTO.convert("RGBA")),
    "WebP": saved(PHOTO, "WEBP"),
    "WebP, lossless": saved(PHOTO, "WEBP", lossless=True),
    "WebP, animated": saved(PHOTO, "WEBP", lossless=True, save_all=True, append_images=[ImageOps.flip(PHOTO)]),
    "BMP": saved(PHOTO, "BMP"),
    "BMP, palette": saved(PHOTO.quantize(), "BMP"),
    "BMP, black and white": saved(PHOTO.convert("1"), "BMP"),
    "GIF, animated": saved(PHOTO, "GIF", save_all=True, append_images=[ImageOps.flip(PHOTO)]),
}
TURNED = {f"{form} {tag}": turned(tag, form) for form in ("JPEG", "PNG", "WEBP") for tag in range(1, 9)}


def test_pictures_of_one_size_keep_their_pixels(user: User) -> None:
    for (form, file), image in zip(FORMS.items(), imported(user, list(FORMS.values())), strict=True):
        # The standard lets JPEG's decoders round differently.
        assert np.abs(image - planes(opened(file))).max() <= (2 if "JPEG" in form else 0), form


@pytest.mark.parametrize("size", [9, 32, 70, 101, 160])
def test_a_size_scales_and_crops_as_torchvision_does(user: User, size: int) -> None:
    files = FORMS | TURNED
    for (form, file), image in zip(files.items(), imported(user, list(files.values()), f"--size={size}"), strict=True):
        errors = np.abs(image - planes(as_torchvision(opened(file), size)))
        # A JPEG is decoded at a reduced size, which filters it a little differently.
        assert errors.mean() < 2 if "JPEG" in form else errors.max() <= 1, (form, errors.mean(), errors.max())


@pytest.mark.parametrize("form", ["PNG", "JPEG"])
def test_scaling_is_antialiased(user: User, form: str) -> None:
    stripes = Image.fromarray(np.tile(np.array([0, 255], np.uint8), (304, 152)))
    for image in imported(user, [saved(stripes, form), saved(stripes.rotate(90), form)], "--size=13"):
        assert np.abs(image - 127.5).max() < 4


def test_alpha_lies_on_white_and_16_bits_are_rounded(user: User) -> None:
    ramp = np.arange(256, dtype=np.uint8).reshape(16, 16)
    ink = Image.fromarray(np.dstack([0 * ramp, 0 * ramp, 0 * ramp, 255 - ramp]))
    files = [saved(ink), saved(ink.convert("LA")), saved(ink, "WEBP", lossless=True)]
    files.append(saved(Image.fromarray(np.maximum(ramp.astype(np.uint16) * 257, 100) - 100)))
    assert all(np.array_equal(image, ramp[None]) for image in imported(user, files))


def test_grey_drops_colour_as_pillow_does(user: User) -> None:
    png, jpeg = imported(user, [saved(PHOTO), JPEG], "--grey")
    assert np.array_equal(png, planes(PHOTO.convert("L")))
    assert np.abs(jpeg - planes(opened(JPEG).convert("L"))).mean() < 0.5


def test_a_set_is_grey_if_all_its_pictures_are(user: User) -> None:
    grey = PHOTO.convert("L")
    files = [saved(grey), saved(grey.convert("RGB"), "BMP")]
    assert all(np.array_equal(image, planes(grey)) for image in imported(user, files))
    assert all(np.array_equal(image, planes(grey.convert("RGB"))) for image in imported(user, files, "--colour"))


def test_the_pixels_of_a_scaled_picture_are_the_same_on_every_machine(user: User) -> None:
    rows, columns = np.mgrid[:61, :83]
    pixels = np.dstack([rows * columns, 5 * rows + columns**2, rows ^ columns]).astype(np.uint8)
    files = {
        f"{name}/{at}.png": saved(Image.fromarray(pixels[at:, : -1 - len(name)]))
        for name in ("a", "bb")
        for at in range(5)
    }
    assert (
        user.inspect(files, "--size=17")["digest"] == "a2c7238d5c3504d563c5671c4148dd3b327d53330ad779b762c67cf0cd659376"
    )


def test_threads_change_nothing(user: User) -> None:
    digests = set()
    for threads in ("1", "2", "7"):
        user.env["RAYON_NUM_THREADS"] = threads
        digests.add(user.inspect(folders({"cat": 40, "dog": 30}) | {"dog/big.JPG": JPEG}, "--size=8")["digest"])
    assert len(digests) == 1


def test_arrays_are_scaled_as_pictures_are(user: User) -> None:
    parts = noise(4, (3, 20, 31), 2), noise(2, (3, 20, 31), 2)
    _, train, _ = added(user, {"a.npz": npz(*parts)}, "--size=9", "--grey", folder="arrays")
    files = [saved(Image.fromarray(image.transpose(1, 2, 0))) for image in parts[0].images]
    assert np.array_equal(train.images, imported(user, files, "--size=9", "--grey"))
    grey = [Part(part.images[:, :1], part.labels) for part in parts]
    coloured = sha256(pack_2(*(Part(part.images.repeat(3, 1), part.labels) for part in grey)))
    assert (
        json.loads(user.output("data", "inspect", user.write({"a.npz": npz(*grey)}, "grey"), "--colour", "--json"))[
            "digest"
        ]
        == coloured
    )


def test_pictures_of_several_sizes_need_a_size(user: User) -> None:
    message = user.cannot_add(PETS | {"dog/big.JPG": JPEG})
    assert all(words in message for words in ("32×24", "set/dog/big.JPG is 203×150", "--size N")), message
    assert "--size" in user.refusal("data", "inspect", "set", "--size", "0")
    assert "are for files" in user.refusal("train", "softmax", "--data", "mnist", "--size", "8")
    events = user.train(softmax(2), "--data", "set", "--size", "8")
    assert last(events, "evaluated")["total"] == 2


def png_of(columns: int, rows: int) -> bytes:
    header = b"IHDR" + struct.pack(">2I5B", columns, rows, 8, 0, 0, 0, 0)
    return saved(PHOTO)[:12] + header + struct.pack(">I", zlib.crc32(header)) + saved(PHOTO)[33:]


def jpeg_of(columns: int, rows: int) -> bytes:
    at = JPEG.index(b"\xff\xc0") + 5
    return JPEG[:at] + struct.pack(">2H", rows, columns) + JPEG[at + 4 :]


DAMAGED = {
    **{
        f"cut {form}": (FORMS[form][:-400], "cut short") for form in ("JPEG", "JPEG, progressive", "PNG", "WebP", "BMP")
    },
    "cut GIF": (saved(PHOTO, "GIF")[:-400], "cut short"),
    "JPEG that ends early": (JPEG[:-400] + JPEG[-2:], "damaged"),
    "empty": (b"", "it is empty"),
    "a web page": (b"<!DOCTYPE html><title>Not found</title>", "it is no JPEG"),
    "Git LFS": (POINTER, "Git LFS pointer"),
    "HEIC": (b"\0\0\0\x18ftypheic\0\0\0\0mif1heic", "HEIC format"),
    "AVIF": (b"\0\0\0\x1cftypavif\0\0\0\0avifmif1miaf", "AVIF format"),
    "TIFF": (saved(PHOTO, "TIFF"), "TIFF"),
    "PPM": (saved(PHOTO, "PPM"), "PPM"),
    "a huge PNG": (png_of(50_000, 50_000), "50000×50000, which is over the limit of 200 million pixels"),
    "a huge JPEG": (jpeg_of(65_000, 4000), "65000×4000, which is over the limit"),
}


@pytest.mark.parametrize("case", DAMAGED)
def test_a_damaged_picture_is_named_and_can_be_skipped(user: User, case: str) -> None:
    file, cause = DAMAGED[case]
    clean = user.inspect(PETS, "--size=8")
    message = user.cannot_add({"dog/bad.jpg": file}, "--size=8")
    assert all(words in message for words in ("set/dog/bad.jpg: ", cause, "--skip-damaged")), message
    skipped = user.inspect({}, "--size=8", "--skip-damaged")
    assert skipped["digest"] == clean["digest"]
    assert any("set/dog/bad.jpg" in note and cause in note for note in skipped["notes"])


def test_many_damaged_pictures_are_counted(user: User) -> None:
    files = PETS | {f"cat/bad{at}.heic": DAMAGED["HEIC"][0] for at in range(25)}
    assert "without all 25" in user.cannot_add(files)
    assert "Also skipped: 5 more pictures." in user.inspect(files, "--skip-damaged")["notes"]
