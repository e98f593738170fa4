"""The forms in which Hugging Face, OpenML and CIFAR's makers hand sets out."""

import io
import json
import pickle
import struct
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from pictures import saved
from PIL import Image
from sets import Part


def parquet(part: Part, names: Sequence[str] = (), more: dict[str, Any] | None = None, **options: Any) -> bytes:
    """As the `datasets` library writes a column of `Image` and one of `ClassLabel`. `more` replaces the latter."""
    pictures = [Image.fromarray(image if image.ndim == 2 else image.transpose(1, 2, 0)) for image in part.images]
    columns = {"image": [{"bytes": saved(picture), "path": None} for picture in pictures]}
    kinds = {"image": pa.struct([("bytes", pa.binary()), ("path", pa.string())])}
    labels = {"label": part.labels.tolist()} if more is None else more
    table = pa.table({name: pa.array(values, kinds.get(name)) for name, values in (columns | labels).items()})
    features = {"image": {"_type": "Image"}, "label": {"names": list(names), "_type": "ClassLabel"}}
    notes = {"huggingface": json.dumps({"info": {"features": features}})} if names else None
    pq.write_table(table.replace_schema_metadata(notes), out := io.BytesIO(), row_group_size=7, **options)
    return out.getvalue()


def arff(part: Part, names: Sequence[str] = "0123456789", is_sparse: bool = False) -> bytes:
    lines = ["% Yann LeCun's digits", "", "@RELATION 'some digits'"]
    lines += [f"@ATTRIBUTE\t'pixel{at}' NUMERIC" for at in range(1, 785)]
    lines += [f"@attribute kind {{{', '.join(names)}}}", "@data", "% The rows"]
    for label, *pixels in part.rows():
        pairs = [f"{at} {value}" for at, value in enumerate([*pixels, names[label]]) if value not in (0, names[0])]
        lines.append(f"{{{', '.join(pairs)}}}" if is_sparse else ",".join(map(str, [*pixels, names[label]])))
    return "\r\n".join(lines).encode()


def python_2(value: Any) -> bytes:
    """Pickles as Python 2 did for CIFAR: its strings are bytes, and NumPy's modules have their old names."""

    def dump(value: Any) -> bytes:
        match value:
            case str():
                return dump(value.encode())
            case bytes():
                return (
                    b"U" + bytes([len(value)]) if len(value) < 256 else b"T" + struct.pack("<I", len(value))
                ) + value
            case int():
                return b"J" + struct.pack("<i", value)
            case list():
                return b"]q\1(" + b"".join(map(dump, value)) + b"e"
            case dict():
                return b"}q\2(" + b"".join(dump(key) + dump(item) for key, item in value.items()) + b"u"
        start = b"cnumpy.core.multiarray\n_reconstruct\ncnumpy\nndarray\nK\0\x85U\1b\x87R(K\1"
        dtype = b"cnumpy\ndtype\nU\2u1K\0K\1\x87R(K\3U\1|NNNJ\xff\xff\xff\xffJ\xff\xff\xff\xffK\0tb"
        return start + b"".join(map(dump, value.shape)) + b"\x86" + dtype + b"\x89" + dump(value.tobytes()) + b"tb"

    return b"\x80\2" + dump(value) + b"."


def cifar_batch(part: Part, key: str = "labels", protocol: int | None = None) -> bytes:
    batch = {"batch_label": "a batch", key: part.labels.tolist(), "data": part.images.reshape(-1, 3072)}
    batch["filenames"] = [f"{at}.png" for at in np.arange(len(part.labels))]
    return python_2(batch) if protocol is None else pickle.dumps(batch, protocol)
