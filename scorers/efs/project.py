"""What a tenant has said about its project."""

from msgspec import Struct

from fleetpulse.schemas.actions import Project


class ProjectFacts(Struct, kw_only=True, omit_defaults=True):
    project_type: str | None = None
    topology: str | None = None
    health_score: float | None = None
    weekly_invocation_target: float | None = None

    def update(self, action: Project) -> None:
        for name in self.__struct_fields__:
            if (value := getattr(action, name)) is not None:
                setattr(self, name, value)
