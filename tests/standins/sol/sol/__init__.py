"""Stands in for NEC's SOL, in the release that STANDIN_SOL names."""

import os

DERBY_STAND_IN = True
RELEASE = os.environ.get("STANDIN_SOL", "current")
__version__ = {"old": "0.3.1", "current": "0.6.0", "different": "9.9.9"}[RELEASE]

print(f"[INFO][SOL] stand-in {__version__}")
if RELEASE == "current":
    from .pytorch import device, optimize  # noqa: F401
elif RELEASE == "different":

    def optimize(model, signature, target):
        raise NotImplementedError
