"""usage: score_weights.py SPEC_JSON WEIGHTS OUT

Loads weights into the spec's net in PyTorch, prints how many test images it reads right, and saves them again.
"""

import json
import sys

import reference
import torch
from safetensors.torch import load_file, save_file

spec = json.loads(sys.argv[1])
model = reference.build(spec).eval()
model.load_state_dict(load_file(sys.argv[2]))
images, labels = reference.load(reference.MNIST, "t10k", spec["data"]["test_limit"])
with torch.no_grad():
    logits = model((images / 255 - spec["data"]["mean"]) / spec["data"]["std"])
print((logits.argmax(1) == labels).sum().item())
save_file(model.state_dict(), sys.argv[3])
