"""Executes the training loop's chunks on PyTorch. `serve` describes the protocol.

Only `trainer`, `lab`, `ve_model` and what they use import PyTorch at the top: a probe for an absent kind of
device must not pay for it.
"""
