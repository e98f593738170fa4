import os

import standin_device

if not {"RANK", "WORLD_SIZE", "LOCAL_RANK"} <= os.environ.keys():
    raise RuntimeError("hccl finds its rank only in torchrun's variables")
standin_device.offer_backend("hccl")
