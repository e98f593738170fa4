"""Answers the binary's requests.

A frame, in either direction, is a line `@derby {JSON object}`. If the object has `"bytes": N`, exactly N bytes follow,
whose numbers are little-endian. Other lines are noise. Each request names its `op` and gets one reply; that of a
failure is `{"error": cause and cure}`, and its traceback goes to standard error.

    probe    kind (hpu, cuda, ve or cpu), ve_offload, hurried (take an installed PyTorch's CPU on trust)
          -> python, installed, checks [{layer, status, finding, cure}] in the layers' order, and
             devices [{index, name, hardware, detail, caution, stand_in, problem, driver, libraries, precisions,
             emulated}]. Takes no card.
    copy  -> nothing. Copies a tensor between each pair of CUDA cards, and fails if one arrives corrupted.
    acquire  kind, index, wrap (index modulo the cards visible), rank, ranks, local_rank, threads, one_host, ve_offload,
             precision (float32, tf32 or bf16)
          -> the device as in `probe`, protocol (the version of these requests), room {card, host} (free bytes, each
             null if unknown), and from rank 0 of several the port of its store. A busy card fails here, and so does
             one without the precision.
    load     protocol, graph (input, operations, last_uses, optimizer, label_smoothing, and pixel_values: the input for
             each channel and byte), data (storage, images: their count, image: their shape, pad, is_whole_image),
             batch_size, saves_memory, address and port (of the store), members [{host, hardware}] (one for each rank)
          -> placement [{stage, device}]. Joins the other ranks.
    images   first; bytes: some of the set's images, from that position on (u8)
          -> nothing. Only for the storages `bytes` and `values`, which keep the set as it comes, or normalised.
    set_state  bytes: the net's list of weights, and then, unless they are to be zero, the optimizer's slots, each laid
             out like the weights (f32)
          -> nothing. Also clears the communication clock and the count of joules.
    state    optimizer (whether its slots are wanted too)
          -> bytes, as for `set_state`.
    train    steps [[index, learning rate, global batch size]]; bytes: a selection, of this rank's share of each
             batch. A rank with no share gets one sample, and gives it no weight.
          -> communication_seconds (since `set_state`), detail; bytes: for each step, the sum of this rank's losses over
             the global batch size (f32). Every rank gets the same steps, and replies once its device has finished.
             The first step of each batch size compiles or captures, so a warm-up should take one of each.
    predict  bytes: a selection
          -> bytes: the logits of those samples as [sample, class] (f32). Involves no other rank.
    usage -> utilisation (0 to 1), memory_bytes, memory_total_bytes, joules (since `set_state`); each null if unknown.
    close -> nothing, and the process ends.

A selection has five numbers for each sample (u32): its image, its label, and its crop's top, left and mirroring. The
image is a position in the set, or with the storage `drawn` the key of its pixels. With the storage `sent`, only the
label counts, and the bytes of all the samples' windows follow.

The device lab needs an `acquire` of one rank, and no `load`. Its matrices are square, row-major and f32, and its
products are in the rank's precision.

    matrices  size, and perhaps the `rows` of a left matrix that has fewer; bytes: the left matrix, then the right
          -> nothing. Frees the earlier pair, keeps this one in ordinary host memory, and copies it to the device.
    time     work, repeats
          -> seconds, for all the repeats, with the device synchronised before and after. A work's first repeat may
             compile or allocate, so a warm-up should time one. The works:
               send        copies left to the device, and waits
               fetch       copies the device's left to the host, and waits
               multiply    left @ right, with both on the device, where the product stays
               round_trip  copies both to the device, multiplies, copies the product to the host, and waits
             On the CPU, `send` and `fetch` copy memory, and `round_trip` is `multiply`. Under a VE's transparent
             offloading the copies cannot be told from the product: all but `round_trip` do nothing, and give null.
    stages
          -> send_seconds, multiply_seconds, fetch_seconds: one `round_trip`, with a wait after each stage. The copies
             are 0 on the CPU, and null where they cannot be told from the product.
    result
          -> bytes: the matrix from the last `fetch`, or the product from the last `multiply` or `round_trip`,
             whichever ran later. Fails if none has run since `matrices`.
"""

from __future__ import annotations

import contextlib
import gc
import importlib
import os
import traceback
import warnings
from typing import TYPE_CHECKING, Any

from . import host_memory
from .adapter import Adapter, Claim, Usage
from .channel import Channel, Json
from .errors import Failure, Unavailable, brief, explain
from .report import Report

if TYPE_CHECKING:
    from .lab import Lab
    from .process_group import ProcessGroup
    from .trainer import Trainer

PROTOCOL = 3
# Each is a module with `probe` and `acquire`.
KINDS = ("hpu", "cuda", "ve", "cpu")
OPERATIONS = ("probe", "copy", "acquire", "load", "images", "set_state", "state", "train", "predict", "usage", "close")
LAB_OPERATIONS = ("matrices", "time", "stages", "result")


def vendor(kind: str) -> Any:
    if kind not in KINDS:
        raise Failure(f"PyTorch has no kind of device '{kind}'. Use one of {', '.join(KINDS)}.")
    return importlib.import_module(f".{kind}", __package__)


class Server:
    """Has a method for each operation."""

    _adapter: Adapter
    _group: ProcessGroup
    _trainer: Trainer
    _lab: Lab | None = None
    _first_joules: float | None = None

    def answer(self, request: Json, payload: bytearray) -> Json:
        try:
            if request["op"] not in OPERATIONS + LAB_OPERATIONS:
                raise Failure(f"The PyTorch engine has no operation '{request['op']}'.")
            reply: Json = getattr(self, request["op"])(request, payload)
        except Exception as error:
            traceback.print_exc()
            in_lab = request.get("op") in LAB_OPERATIONS
            smaller = "smaller matrices" if in_lab else "a smaller batch_size or a smaller net"
            return {"error": explain(error, getattr(self, "_adapter", Adapter).advice, smaller)}
        return reply

    def probe(self, request: Json, payload: bytearray) -> Json:
        report, kind = Report(), vendor(request["kind"])
        if request.get("hurried") and request["kind"] == "cpu" and kind.is_likely(report):
            return report.json()
        try:
            kind.probe(report, request.get("ve_offload", "native"))
        except Unavailable as failure:
            report.fail(failure)
        except Exception as error:
            traceback.print_exc()
            cure = "Reinstall it, in a release that matches the driver and PyTorch."
            report.fail(Unavailable("bridge", f"The vendor's software failed ({brief(error)}).", cure))
        return report.json()

    def copy(self, request: Json, payload: bytearray) -> Json:
        vendor("cuda").copy_between_cards()
        return {}

    def acquire(self, request: Json, payload: bytearray) -> Json:
        from .process_group import ProcessGroup, Rank

        rank = Rank(request["rank"], request["ranks"], request["local_rank"], request["one_host"])
        rank.export()
        precision = request.get("precision", "float32")
        claim = Claim(request["kind"], request["index"], request["wrap"], rank.ranks, request["ve_offload"], precision)
        self._adapter = vendor(claim.kind).acquire(claim)
        self._adapter.choose_precision(precision)
        if request.get("threads"):
            importlib.import_module("torch").set_num_threads(request["threads"])
        self._group = ProcessGroup(rank, self._adapter)
        card = self._adapter.card._replace(detail=self._adapter.detail())
        device = {**card.json(), "protocol": PROTOCOL, "room": self._room()}
        return {**device, "port": self._group.open()} if rank.number == 0 and rank.ranks > 1 else device

    def _room(self) -> Json:
        room: Json = {"card": None, "host": None}
        # A gauge that breaks must not cost the run.
        for name, measure in (("card", self._adapter.free_memory), ("host", host_memory.room)):
            with contextlib.suppress(Exception):
                room[name] = measure()
        return room

    def load(self, request: Json, payload: bytearray) -> Json:
        from .trainer import Trainer

        if request.get("protocol") != PROTOCOL:
            raise Failure("Rank 0 runs another release of Digit Derby. Start the same binary on every host.")
        if self._group.rank.ranks > 1:
            members = request["members"]
            host = members[self._group.rank.number]["host"]
            self._adapter.prepare_group([member["hardware"] for member in members if member["host"] == host])
            self._group.join(request["address"], request["port"])
        if request["saves_memory"]:
            self._adapter.save_memory()
        self._adapter.prepare_net(request["graph"])
        self._trainer = Trainer(request, self._adapter, self._group)
        return {"placement": self._trainer.placement()}

    def images(self, request: Json, payload: bytearray) -> Json:
        self._trainer.samples.keep(request["first"], payload)
        self._adapter.synchronize()
        return {}

    def set_state(self, request: Json, payload: bytearray) -> Json:
        self._trainer.set_state(payload)
        self._first_joules = self._joules()
        return {}

    def state(self, request: Json, payload: bytearray) -> Json:
        return {"bytes": self._trainer.state(request["optimizer"])}

    def train(self, request: Json, payload: bytearray) -> Json:
        losses = self._trainer.train(request["steps"], payload)
        seconds = self._trainer.communication_seconds
        return {"communication_seconds": seconds, "detail": self._adapter.detail(), "bytes": losses}

    def predict(self, request: Json, payload: bytearray) -> Json:
        return {"bytes": self._trainer.predict(payload)}

    def matrices(self, request: Json, payload: bytearray) -> Json:
        from .lab import Lab

        # The device may have no room for both pairs, and a vendor's compiled model may hold the old one in a cycle.
        self._lab = None
        gc.collect()
        size: int = request["size"]
        self._lab = Lab(size, request.get("rows", size), payload, self._adapter)
        return {}

    def time(self, request: Json, payload: bytearray) -> Json:
        return {"seconds": self._ready_lab().seconds(request["work"], request["repeats"])}

    def stages(self, request: Json, payload: bytearray) -> Json:
        return self._ready_lab().stages()

    def result(self, request: Json, payload: bytearray) -> Json:
        return {"bytes": self._ready_lab().result()}

    def _ready_lab(self) -> Lab:
        if self._lab is None:
            raise Failure("The device lab has no matrices. Send `matrices` first.")
        return self._lab

    def usage(self, request: Json, payload: bytearray) -> Json:
        # A gauge that breaks must not cost the run.
        with contextlib.suppress(Exception):
            first, now = self._first_joules, self._joules()
            return {**self._adapter.usage()._asdict(), "joules": None if first is None or now is None else now - first}
        return Usage()._asdict()

    def _joules(self) -> float | None:
        with contextlib.suppress(Exception):
            return self._adapter.joules()
        return None

    def close(self, request: Json, payload: bytearray) -> Json:
        # The others may be gone already.
        with contextlib.suppress(Exception):
            self._group.leave()
        return {}


def serve(read_ahead: bytes, requests: int, replies: int) -> None:
    # Otherwise `import torch` loads every vendor's package: a broken one would spoil all kinds of device, and
    # veda-pytorch would take every card.
    os.environ["TORCH_DEVICE_BACKEND_AUTOLOAD"] = "0"
    warnings.filterwarnings("ignore", "Failed to initialize NumPy")
    channel, server = Channel(read_ahead, requests, replies), Server()
    # PyTorch's import makes a great many lasting objects. Searching them for cycles would slow the start and the exit,
    # and later stall a step, so the collector waits until they are frozen.
    gc.disable()
    while (frame := channel.receive()) is not None:
        channel.send(server.answer(*frame))
        operation = frame[0]["op"]
        # A payload can be large.
        del frame
        if operation in ("probe", "acquire", "copy"):
            gc.freeze()
            gc.enable()
        if operation == "close":
            return
