"""Trains nets on a Digit Derby agent, from a script or a notebook.

>>> agent = digit_derby.connect(link)
>>> run = agent.submit("quick", changes={"epochs": 3}).follow()
>>> pandas.DataFrame(run.rows())
"""

from ._agent import Agent, Device, connect
from ._errors import DerbyError, Refused, RunError, Unreachable
from ._rows import Evaluation, Row, Summary
from ._run import Run
from ._spec import load_spec

__all__ = [
    "Agent",
    "DerbyError",
    "Device",
    "Evaluation",
    "Refused",
    "Row",
    "Run",
    "RunError",
    "Summary",
    "Unreachable",
    "connect",
    "load_spec",
]
