"""For agents written in Python: report actions, and follow transitions. No Faust is imported."""

from fleetpulse.schemas.events import Transition
from fleetpulse.streams.client.client import Client
from fleetpulse.streams.client.following import transitions
from fleetpulse.streams.client.work import Work
from fleetpulse.streams.errors import Failure

__all__ = ["Client", "Failure", "Transition", "Work", "transitions"]
