"""Files that are damaged at random are read or refused, and never crash."""

import json
import random
import zipfile

import numpy as np
import pytest
from downloads import arff, cifar_batch, parquet
from pictures import folders, photo, saved
from sets import HEADER, TEST, TRAIN, Part, gz, idx_files, noise, npy, npz, pack, sha256, table, tarred, zipped

FEW = [Part(part.images[:count], part.labels[:count]) for part, count in ((TRAIN, 4), (TEST, 2))]
IDX = idx_files(*FEW)
SAMPLES = {
    "idx": IDX,
    "npy": {"x.npy": npy(FEW[0].images.astype(np.float32)), "y.npy": npy(FEW[0].labels.astype(np.int64))},
    "csv": {"a.csv": table([HEADER, *FEW[0].rows()])},
    "utf-16": {"a.csv": table(FEW[0].rows(), "utf-16", delimiter="\t")},
    "gz": {name: gz(data) for name, data in IDX.items()},
    "zip": {"a.zip": zipped(IDX, zipfile.ZIP_STORED)},
    "npz": {"a.npz": npz(*FEW)},
    "tar": {"a.tar": tarred(IDX).rstrip(b"\0") + bytes(1536)},
    "fortran": {
        "x.npy": npy(np.asfortranarray(FEW[0].images, "f2")),
        "y.npy": npy(np.eye(6, dtype="u1")[FEW[0].labels]),
    },
    "text labels": {"x.npy": npy(FEW[0].images), "y.npy": npy(FEW[0].labels.astype(str).astype(object))},
    "label file": {"x.npy": npy(FEW[0].images), "y.csv": table([["id", "label"], *enumerate(FEW[0].labels)])},
    "arff": {"a.arff": arff(FEW[0], is_sparse=True)},
    "parquet": {"a.parquet": parquet(FEW[0], "0123456789")},
    "pickle": {"test_batch": cifar_batch(noise(2))},
    "cifar": {"test_batch.bin": b"\1" + bytes(3072) + b"\2" + bytes(3072)},
    "listing": {"a.csv": table([["file", "label"], *([f"all/all{at}.png", at % 2] for at in range(4))])},
    **{
        name: {f"{at}/a.jpg": saved(photo(at), name.split()[0], progressive=" " in name) for at in range(2)}
        for name in ("JPEG", "JPEG progressive", "PNG", "WEBP", "BMP", "GIF")
    },
}
UNDAMAGED = {"listing": folders({"all": 4})}
CHECKSUMMED = ("gz", "zip", "npz")


def damage(data, dice):
    # Headers are at the start, and a zip's directory is at the end.
    near = dice.randrange(min(len(data), dice.choice([16, 128, 512])))
    at = dice.choice([near, len(data) - 1 - near, dice.randrange(len(data))])
    patch = dice.choice(
        [dice.randbytes(1), dice.randbytes(4), b"\0" * 4, b"\xff" * 4, b'"', b",", b"\n", b"-", b"9" * 30]
    )
    return dice.choice(
        [
            data[:at],
            data[:at] + patch + data[at:],
            data[:at] + patch + data[at + len(patch) :],
            data[:at] + data[at + 3 :],
        ]
    )


@pytest.mark.parametrize("form", SAMPLES)
def test_damage(user, form):
    files, refusals = SAMPLES[form], 0
    user.write(UNDAMAGED.get(form, {}))
    for seed in range(40):
        dice = random.Random(f"{form} {seed}")
        name = dice.choice(list(files))
        done = user.run("data", "inspect", user.write(files | {name: damage(files[name], dice)}), "--json")
        assert done.returncode in (0, 2) and "panicked" not in done.stderr, (seed, done.stderr)
        if done.returncode == 2:
            refusals += 1
            assert "set" in done.stderr.split(":")[1], (seed, done.stderr)
        elif form in CHECKSUMMED:
            assert json.loads(done.stdout)["digest"] == sha256(pack(*FEW)), (seed, done.stdout)
    assert refusals >= 10
