"""A small part of MNIST, and the forms in which people hand such a set around."""

import csv
import gzip
import hashlib
import io
import json
import struct
import tarfile
import zipfile
from pathlib import Path
from typing import NamedTuple

import numpy as np

ROOT = Path(__file__).resolve().parents[2]
MNIST = ROOT / "assets/mnist"
PIXEL_NAMES = [f"pixel{at}" for at in range(784)]
HEADER = ["label", *PIXEL_NAMES]


class Part(NamedTuple):
    images: np.ndarray
    labels: np.ndarray

    def rows(self, pixel=int):
        """As a table's rows, the label first."""
        return [[int(label), *map(pixel, image.ravel().tolist())] for image, label in zip(*self, strict=True)]


def mnist(prefix, count):
    with gzip.open(MNIST / f"{prefix}-images-idx3-ubyte.gz") as file:
        images = np.frombuffer(file.read(16 + 784 * count)[16:], np.uint8).reshape(count, 28, 28)
    with gzip.open(MNIST / f"{prefix}-labels-idx1-ubyte.gz") as file:
        return Part(images, np.frombuffer(file.read(8 + count)[8:], np.uint8))


TRAIN, TEST = mnist("train", 28), mnist("t10k", 10)


def pack(train=TRAIN, test=TEST):
    """The blob as docs/data.md lays it out."""
    classes = int(max(train.labels.max(), test.labels.max())) + 1
    header = b"DERBYSET" + struct.pack("<4I", 1, classes, len(train.labels), len(test.labels))
    return header + b"".join(part.labels.tobytes() + part.images.tobytes() for part in (train, test))


def noise(count, shape=(3, 32, 32), classes=10):
    """Images with their channels first, whose labels count down from the highest."""
    images = np.random.default_rng(count).integers(0, 256, (count, *shape), np.uint8)
    return Part(images, (classes - 1 - np.arange(count)) % classes)


def pack_2(train, test, names=()):
    """A version 2 blob as docs/data.md lays it out."""
    classes = len(names) or int(max(train.labels.max(), test.labels.max())) + 1
    header = struct.pack("<7I", 2, classes, len(train.labels), len(test.labels), *train.images.shape[1:])
    samples = b"".join(part.labels.astype("<u4").tobytes() + part.images.tobytes() for part in (train, test))
    mean, std = ((statistic(train.images, (0, 2, 3)) / 255).round(4).tolist() for statistic in (np.mean, np.std))
    details = json.dumps({"mean": mean, "std": std, "class_names": names}, separators=(",", ":"), ensure_ascii=False)
    return b"DERBYSET" + header + samples + details.encode()


def sha256(data):
    return hashlib.sha256(data).hexdigest()


CLEAN = sha256(pack())


def idx_header(shape, code=0x08):
    return struct.pack(f">2x2B{len(shape)}I", code, len(shape), *shape)


def idx(array):
    code = {"u1": 0x08, "i4": 0x0C, "f4": 0x0D}[array.dtype.str[1:]]
    return idx_header(array.shape, code) + array.astype(array.dtype.newbyteorder(">")).tobytes()


def idx_files(train=TRAIN, test=TEST):
    files = {}
    for prefix, part in (("train", train), ("t10k", test)):
        files |= {f"{prefix}-images-idx3-ubyte": idx(part.images), f"{prefix}-labels-idx1-ubyte": idx(part.labels)}
    return files


def npy(array):
    np.save(out := io.BytesIO(), array)
    return out.getvalue()


def npz(train=TRAIN, test=TEST, save=np.savez_compressed, images=np.asarray, labels=np.asarray):
    """As Keras's mnist.npz, in its order."""
    arrays = {"x_test": images(test.images), "x_train": images(train.images)}
    save(out := io.BytesIO(), **arrays, y_train=labels(train.labels), y_test=labels(test.labels))
    return out.getvalue()


def table(rows, encoding="utf-8", **dialect):
    csv.writer(out := io.StringIO(), **{"lineterminator": "\n"} | dialect).writerows(rows)
    return out.getvalue().encode(encoding)


def tables(write):
    return {"train.csv": write(TRAIN), "test.csv": write(TEST)}


def gz(data):
    return gzip.compress(data, mtime=0)


def zipped(files, method=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(out := io.BytesIO(), "w") as archive:
        for name, data in files.items():
            archive.writestr(zipfile.ZipInfo(name), data, method)
    return out.getvalue()


def tarred(files):
    with tarfile.open(fileobj=(out := io.BytesIO()), mode="w") as archive:
        for name, data in files.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(data)
            archive.addfile(entry, io.BytesIO(data))
    return out.getvalue()


def each(files, name=str, data=bytes):
    return {name(old): data(content) for old, content in files.items()}
