"""Small pictures as cameras and programs save them, and the set that they become."""

import io
import json
import struct
from collections.abc import Mapping
from typing import Any

import numpy as np
from PIL import Image
from sets import Part
from users import User

Files = dict[str, bytes]


def photo(seed: int, rows: int = 24, columns: int = 32) -> Image.Image:
    """Smooth patches of colour, which JPEG keeps well."""
    patches = np.random.default_rng(seed).integers(0, 256, (4, 5, 3), np.uint8)
    return Image.fromarray(patches).resize((columns, rows), Image.Resampling.BICUBIC)


def saved(picture: Image.Image, form: str = "PNG", **options: Any) -> bytes:
    picture.save(out := io.BytesIO(), form, **options)
    return out.getvalue()


def planes(picture: Image.Image) -> np.ndarray:
    return np.atleast_3d(np.asarray(picture)).transpose(2, 0, 1)


def as_torchvision(picture: Image.Image, size: int) -> Image.Image:
    """What `Resize(size)` and `CenterCrop(size)` make of it."""
    columns, rows = (side * size // min(picture.size) for side in picture.size)
    left, top = round((columns - size) / 2), round((rows - size) / 2)
    return picture.resize((columns, rows), Image.Resampling.BILINEAR).crop((left, top, left + size, top + size))


def folders(counts: Mapping[str, int], first_seed: int = 0) -> Files:
    """So many different pictures in each folder."""
    names = [
        f"{folder}/{folder[-3:].replace('/', '')}{at}.png" for folder, count in counts.items() for at in range(count)
    ]
    return {name: saved(photo(seed)) for seed, name in enumerate(names, first_seed)}


def added(user: User, files: Files, *switches: str, folder: str = "set") -> tuple[Any, Part, Part]:
    """Adds a set, and returns its summary and the two parts of its blob, which must be of version 2."""
    summary = json.loads(
        user.output("data", "add", "mine", user.write(files, folder), "--json", "--replace", *switches)
    )
    blob = io.BytesIO((user.library() / summary["digest"]).read_bytes())
    version, _, train, test, *shape = struct.unpack("<8x7I", blob.read(36))
    assert version == 2

    def part(count: int) -> Part:
        labels = np.frombuffer(blob.read(4 * count), "<u4")
        return Part(np.frombuffer(blob.read(count * int(np.prod(shape))), np.uint8).reshape(count, *shape), labels)

    return summary, part(train), part(test)


def imported(user: User, files: list[bytes], *switches: str) -> list[np.ndarray]:
    """Returns the image that each file becomes."""
    classes = {f"train/{at:03}/photo.jpeg": file for at, file in enumerate(files)}
    _, train, _ = added(user, classes | {"test/000/photo.jpeg": files[0]}, *switches)
    return list(train.images[np.argsort(train.labels)].astype(int))
