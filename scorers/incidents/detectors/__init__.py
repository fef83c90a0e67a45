"""Change detectors that hold an agent or a tool to its own past. One algorithm a file.

Each has `update`, which returns True when `alarmed` has just flipped, and these to read:

    alarmed   whether an incident is open
    usual     the baseline, or None with no evidence
    recent    the level lately, or since the change began
    stretch   when the alarm opens, about how many observations ago the change began
    ending    why the last alarm closed
"""

from typing import Literal

Ending = Literal["recovered", "new_normal"]
