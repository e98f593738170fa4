"""Files past the limits are refused without being read whole.

A bomb here is damaged a little way in, so a reader that went on would give another message.
"""

import struct
import tarfile
import zlib

import numpy as np
import pytest
from sets import HEADER, TRAIN, gz, idx_header, npy, table, zipped

ROWS = table([HEADER, *TRAIN.rows()])
BLANK_IMAGE = table([[0] * 785])


def bomb(start, filling, megabytes, claimed=None):
    """A gzip file of `start` and then `filling` over and over, which is damaged after its first 16 MB."""
    packer = zlib.compressobj(wbits=31)
    head = packer.compress(start) + packer.flush(zlib.Z_FULL_FLUSH)
    block = packer.compress(filling * (10**6 // len(filling))) + packer.flush(zlib.Z_FULL_FLUSH)
    size = megabytes * 10**6 if claimed is None else claimed
    return head + block * 16 + b"\xff" * 8 + block * (megabytes - 16) + struct.pack("<2I", 0, size)


def test_a_huge_file(user):
    with open(user.folder / user.write({"a.csv": ROWS}) / "a.csv", "ab") as file:
        file.truncate(2 * 10**9 + 1)
    assert "a.csv: it is over the limit of 2 GB" in user.cannot_add({})


def test_a_gz_that_is_huge_unzipped(user):
    assert "a.csv.gz: it is over the limit of 2 GB" in user.cannot_add({"a.csv.gz": bomb(b"", BLANK_IMAGE, 2100)})


def test_a_cut_gz_whose_end_looks_like_a_huge_size(user):
    assert "cut short" in user.cannot_add({"a.csv.gz": gz(ROWS)[:3000] + b"\xff" * 4})


@pytest.mark.parametrize("wrap", [bytes, gz, lambda data: zipped({"inner.zip": data})], ids=["plain", "gz", "zip"])
def test_a_zip_that_is_huge_unzipped(user, wrap):
    archive = bytearray(zipped({"a.csv": ROWS}))
    for at in (22, archive.rindex(b"PK\1\2") + 24):
        struct.pack_into("<I", archive, at, 3 * 10**9)
    assert "/a.csv: it is over the limit of 2 GB" in user.cannot_add({"a.zip": wrap(bytes(archive))})


def test_a_zip_that_understates_its_size(user):
    archive = bytearray(zipped({"a.csv": ROWS + b"\n" * (8 << 20)}))
    for at in (22, archive.rindex(b"PK\1\2") + 24):
        struct.pack_into("<I", archive, at, 100)
    assert "a.zip/a.csv" in user.cannot_add({"a.zip": bytes(archive)})


@pytest.mark.parametrize("wrap", [gz, lambda data: zipped({"a": data})], ids=["gz", "zip"])
def test_wrappings_without_end(user, wrap):
    data = ROWS
    for _ in range(4):
        data = wrap(data)
    assert user.inspect({"a": data})["train"] == 24
    assert "zipped more than 4 times" in user.cannot_add({"a": wrap(data)})


@pytest.mark.parametrize(
    "header",
    [
        idx_header((20_000_001, 28, 28)),
        idx_header((2**32 - 1,)),
        npy(np.zeros((1, 784), "u1"))[:128].replace(b"(1, 784), }" + b" " * 12, b"(1000000000000, 784), }"),
    ],
    ids=["images", "labels", "npy"],
)
def test_a_header_past_the_limit(user, header):
    assert "over the limit of 20000000 images" in user.cannot_add({"a.gz": bomb(header, b"\0", 20)})


def test_a_header_with_too_many_pixels(user):
    assert "over the limit of 4000 GB" in user.cannot_add({"a.gz": bomb(idx_header((10**6, 4096, 4096)), b"\0", 20)})


def test_a_header_that_promises_more_than_there_is(user):
    message = user.cannot_add({"a": idx_header((1_000_000, 28, 28)) + bytes(784)})
    assert "image 2 of 1000000" in message and "cut short" in message


def test_a_header_that_promises_less_than_there_is(user):
    assert "goes on after the 2 images" in user.cannot_add({"a.gz": bomb(idx_header((2, 28, 28)), b"\0", 20)})


@pytest.mark.parametrize("filling", [b"\n", b" " * 99 + b"\r\n", b"0", b"0,", b"# a remark\n"])
def test_a_table_that_never_gets_to_its_next_image(user, filling):
    assert "4 MB pass without a whole image" in user.cannot_add({"a.csv.gz": bomb(ROWS, filling, 20)})


@pytest.mark.parametrize("filling", [b"\n", b"\0"])
def test_a_file_of_nothing(user, filling):
    assert "neither IDX" in user.cannot_add({"a.csv.gz": bomb(b"", filling, 20)})


def test_too_many_files(user):
    assert "over 1000 files" in user.cannot_add(
        {"a.zip": zipped({f"{at}.npy": npy(np.array([at])) for at in range(1001)})}
    )


def test_an_archive_that_grows_without_measure(user):
    entry = tarfile.TarInfo("nothing")
    entry.size = 15 * 10**8
    megabyte = gz(bytes(10**6))
    message = user.cannot_add({"a.tgz": gz(entry.tobuf()) + megabyte * 1500})
    assert "over 1 GB and over 200 times its size" in message
