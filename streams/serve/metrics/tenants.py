"""The tenants' gauges. The slow ones visit every agent of a tenant, so they are kept."""

from collections.abc import AsyncIterator, Iterable, Sequence
from typing import Any

from fleetpulse.scorers.model import View
from fleetpulse.scorers.tenant.cards import TENANT_MODELS
from fleetpulse.streams.engine.slices import in_slices
from fleetpulse.streams.serve.large_tenants import read_tenant
from fleetpulse.streams.serve.metrics.rotation import Rotation
from fleetpulse.streams.serve.metrics.text import Families, GaugeText, labels_of
from fleetpulse.streams.stages.live_tenant import LiveTenant

Tenants = Sequence[tuple[LiveTenant, View]]

_FAMILIES = Families("tenant", {model.key: model.gauges for model in TENANT_MODELS})
_SLOW = [model for model in TENANT_MODELS if model.slow]
_QUICK = [model for model in TENANT_MODELS if not model.slow]
_PER_SCRAPE, _LEAST_COST = 1000, 50  # in agents


class TenantSeries:
    def __init__(self) -> None:
        self._rotation = Rotation(_PER_SCRAPE)

    async def refresh(self, tenants: Tenants) -> AsyncIterator[None]:
        """Work out what the next scrape would have to. It may be left at any yield."""
        for live, view in tenants:
            if live.life not in self._rotation:
                await self._slow_figures(live, view.of(live.name))
                yield

    async def text(self, tenants: Tenants) -> Iterable[bytes]:
        text = GaugeText(_FAMILIES)
        async for live, shared in in_slices(tenants):
            view = shared.of(live.name)
            slow = await self._slow_figures(live, view)
            figures = {model.key: model.figures(live.tenant, view) for model in _QUICK} | slow
            text.add(_FAMILIES.lines(figures, view.settings, labels_of(live.name)))
        self._rotation.next_scrape()
        return text.chunks()

    async def _slow_figures(self, live: LiveTenant, view: View) -> dict[str, Any]:
        life, alarms = live.life, [m.alarm(live.tenant, view) for m in _SLOW if m.alarm]
        figures: dict[str, Any] | None = self._rotation.find(life, alarms)
        if figures is None:
            figures = await read_tenant(
                live.tenant, lambda tenant: {m.key: m.figures(tenant, view) for m in _SLOW}
            )
            self._rotation.keep(life, alarms, figures, max(_LEAST_COST, len(live.tenant.members)))
        return figures
