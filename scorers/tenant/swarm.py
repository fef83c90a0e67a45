"""SWARM for a whole tenant: the same figures and regime, over all of its agents' sums."""

from msgspec import Struct, field

from fleetpulse.schemas.times import DAY_MS
from fleetpulse.scorers.model import Context, View
from fleetpulse.scorers.swarm.regime import RegimeWatch, SwarmCard, swarm_card
from fleetpulse.scorers.swarm.sums import window_days
from fleetpulse.scorers.tenant.totals import Totals


class TenantSwarm(Struct):
    watch: RegimeWatch = field(default_factory=RegimeWatch)

    def judge(self, totals: Totals, time: int, ctx: Context) -> None:
        self.watch.check(totals.swarm.over(window_days(time // DAY_MS, ctx.settings)), time, ctx)

    def card(self, totals: Totals, view: View) -> SwarmCard | None:
        return swarm_card(totals.swarm.over(window_days(view.today, view.settings)), view.settings)
