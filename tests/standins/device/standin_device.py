"""A PyTorch device whose tensors wrap CPU tensors, and on which a vendor's rules see every operation."""

import fcntl
import os
import types
from pathlib import Path

import torch
import torch.distributed as dist
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map
from torch.utils.backend_registration import _setup_privateuseone_for_python_backend

aten = torch.ops.aten
STATE = Path(os.environ["STANDIN_STATE"])
FAULT = os.environ.get("STANDIN_FAULT", "")
FREE_BYTES = int(os.environ.get("STANDIN_FREE_MIB", "80000")) << 20
TRACE = "STANDIN_TRACE" in os.environ
# PyTorch reserves the names `cuda` and `hip`, so every stand-in lives on the spare device and only shows its own name.
SPARE = "spare"

rules = None
locks = {}
noted = set()
PRODUCTS = (aten.convolution.default, aten.mm.default, aten.addmm.default)


def note(entry):
    with open(STATE / "journal", "a") as journal:
        journal.write(entry + "\n")


def note_once(entry):
    if entry not in noted:
        noted.add(entry)
        note(entry)


def trace(entry):
    """Notes what happens too often for every journal."""
    if TRACE:
        note(entry)


def take(card):
    """Holds a card until the process ends."""
    if card not in locks:
        lock = os.open(STATE / f"{card}.lock", os.O_CREAT | os.O_RDWR)
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            os.close(lock)
            raise RuntimeError(f"device acquire failed: {card} is in use by another process") from None
        locks[card] = lock
        note(f"take {card}")
        os.write(1, f"[vendor] opened {card}, and left this line unfinished".encode())


def in_backward():
    return torch._C._current_graph_task_id() != -1


class Rules:
    """A vendor's behaviour. Its hooks raise to refuse."""

    name = ""
    current = 0

    def open(self, index):
        """Before a tensor is made on a card."""

    def operate(self, op, args, kwargs, written):
        """Does an operation on the wrapped tensors."""
        return op(*unwrap(args), **unwrap(kwargs))

    def upload(self, source, non_blocking):
        """Before a copy from the host."""

    def download(self):
        """Before a copy to the host."""

    def between_cards(self, values):
        return values

    def communicate(self):
        """Before a collective."""


class OnDevice(torch.Tensor):
    __torch_function__ = torch._C._disabled_torch_function_impl

    @staticmethod
    def __new__(cls, values, card):
        layout = {"strides": values.stride(), "storage_offset": values.storage_offset(), "dtype": values.dtype}
        tensor = torch.Tensor._make_wrapper_subclass(cls, values.shape, device=f"{SPARE}:0", **layout)
        tensor.held, tensor.card = values, card
        return tensor

    @property
    def device(self):
        return torch.device(rules.name, self.card)

    def record_stream(self, stream):
        stream.readable.add(self.held.untyped_storage().data_ptr())

    def __repr__(self):
        return f"OnDevice({self.held!r})"

    @classmethod
    def __torch_dispatch__(cls, op, types, args=(), kwargs=None):
        return dispatch(op, args, kwargs or {})


def unwrap(tree):
    if isinstance(tree, OnDevice):
        return tree.held
    if isinstance(tree, (list, tuple)):
        return [unwrap(item) for item in tree]
    return {name: unwrap(item) for name, item in tree.items()} if isinstance(tree, dict) else tree


def dispatch(op, args, kwargs):
    tensors = [leaf for leaf in tree_leaves((args, kwargs)) if isinstance(leaf, torch.Tensor)]
    held = [tensor for tensor in tensors if isinstance(tensor, OnDevice)]
    target = kwargs.get("device")
    arrives = target is not None and target.type == SPARE
    if not held and not arrives:
        return op(*args, **kwargs)
    card = held[0].card if held else rules.current
    if arrives:
        card = card if Naming.card is None else Naming.card
        rules.open(card)
        kwargs = {**kwargs, "device": torch.device("cpu")}

    if op is aten._local_scalar_dense.default or (op is aten._to_copy.default and target and not arrives):
        rules.download()
        trace("download")
        return op(*unwrap(args), **kwargs)
    if op is aten.copy_.default and not isinstance(args[0], OnDevice):
        rules.download()
        trace("download")
        return op(*unwrap(args))
    if op in (aten._to_copy.default, aten.copy_.default) and not isinstance(tensors[-1], OnDevice):
        rules.upload(tensors[-1], kwargs.get("non_blocking", False))
        trace("upload")
    elif op is aten._to_copy.default and card != held[0].card:
        return OnDevice(rules.between_cards(held[0].held.clone()), card)
    elif any(tensor.card != card if isinstance(tensor, OnDevice) else tensor.dim() > 0 for tensor in tensors):
        raise RuntimeError(f"Expected all tensors to be on the same device, but {op} found {rules.name} and another")

    given = {**{argument.name: value for argument, value in zip(op._schema.arguments, args, strict=False)}, **kwargs}
    written = [given[each.name] for each in op._schema.arguments if each.alias_info and each.alias_info.is_write]
    result = rules.operate(op, args, kwargs, written)
    if op in PRODUCTS and result.dtype == torch.bfloat16:
        note_once("bf16")
    if op is aten.mm.default:
        trace("product")
    if written:
        return written[0]
    return tree_map(lambda leaf: OnDevice(leaf, card) if isinstance(leaf, torch.Tensor) else leaf, result)


class Factories(TorchDispatchMode):
    """Catches operations that have no tensor on the device yet."""

    @classmethod
    def _should_skip_dynamo(cls):
        # Saves seconds of imports in each process.
        return False

    def __torch_dispatch__(self, op, types, args=(), kwargs=None):
        return dispatch(op, args, kwargs or {})


class Naming(TorchFunctionMode):
    """Turns the vendor's name for the device into the spare one."""

    card = None

    def __torch_function__(self, function, types, args=(), kwargs=None):
        kwargs = dict(kwargs or {})
        if function is torch.Tensor.pin_memory:
            pinned = args[0].clone()
            pinned.page_locked = True
            return pinned
        if function is torch._has_compatible_shallow_copy_type:
            # Makes `Module.to` replace its parameters, since a plain tensor cannot become a wrapper.
            return args[0] is args[1]
        positional = function is torch.Tensor.to and len(args) > 1 and isinstance(args[1], (str, torch.device))
        named = args[1] if positional else kwargs.get("device")
        if named is None or (device := torch.device(named)).type != rules.name:
            return function(*args, **kwargs)
        Naming.card = rules.current if device.index is None else device.index
        try:
            if function is torch.Tensor.to and getattr(args[0], "card", Naming.card) != Naming.card:
                return aten._to_copy(args[0], device=torch.device(SPARE, 0))
            if positional:
                return function(args[0], f"{SPARE}:0", *args[2:], **kwargs)
            return function(*args, **{**kwargs, "device": f"{SPARE}:0"})
        finally:
            Naming.card = None


def install(vendor_rules):
    global rules
    rules = vendor_rules
    _setup_privateuseone_for_python_backend(rename=SPARE)
    torch.autograd.set_multithreading_enabled(False)
    Factories().__enter__()
    Naming().__enter__()


def offer_backend(name):
    """A collective backend that takes only the device's tensors, carried by gloo."""
    init_process_group, all_reduce = dist.init_process_group, dist.all_reduce

    def init(backend, **options):
        if backend != name:
            raise RuntimeError(f"{rules.name} tensors need the backend {name}, not {backend}")
        init_process_group("gloo", **options)

    def reduce(tensor, async_op=False):
        if not isinstance(tensor, OnDevice) or not tensor.is_contiguous():
            raise RuntimeError(f"{name} takes only contiguous tensors on {rules.name}")
        rules.communicate()
        if not async_op:
            return all_reduce(tensor.held)
        note("sum during backward" if in_backward() else "sum")
        total = tensor.held.clone()
        work = all_reduce(total, async_op=True)
        # Whoever reads the tensor without waiting gets nonsense.
        tensor.held.fill_(torch.nan)
        return types.SimpleNamespace(wait=lambda: work.wait() and tensor.held.copy_(total))

    dist.init_process_group, dist.all_reduce = init, reduce
