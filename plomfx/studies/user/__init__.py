"""A user's own study, from one TOML file."""

from plomfx.studies.user.study import Study

__all__ = ["Study"]
