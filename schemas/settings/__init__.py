"""Every setting, with its default and its limits. Names are flat; the files group them."""

from dataclasses import dataclass

from fleetpulse.schemas.settings.http import HttpSettings
from fleetpulse.schemas.settings.inputs import InputSettings
from fleetpulse.schemas.settings.notify import NotifySettings
from fleetpulse.schemas.settings.otel import OtelSettings
from fleetpulse.schemas.settings.scoring import ScoringSettings
from fleetpulse.schemas.settings.service import ServiceSettings


@dataclass(frozen=True, kw_only=True)
class Settings(
    ScoringSettings, InputSettings, OtelSettings, ServiceSettings, HttpSettings, NotifySettings
):
    """All settings together, as a command sees them."""
