"""Stands in for the releases of veda-pytorch that compile themselves."""

import standin_ve

from . import extension  # noqa: F401

standin_ve.install("ve")
