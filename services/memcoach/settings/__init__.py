"""Settings: flags, then `MEMCOACH_*` variables, then a TOML file.

See `docs/running/configuration.md`.
"""

from memcoach.settings.experiment import Experiment
from memcoach.settings.source import Source, load_for_tenant, load_settings, read_text
from memcoach.settings.values import (
    MOST_SPEND_DAYS,
    NEED_RESTART,
    Budget,
    Price,
    Settings,
    Tenant,
    coach_name,
    naming_tenant,
)

__all__ = [
    "MOST_SPEND_DAYS",
    "NEED_RESTART",
    "Budget",
    "Experiment",
    "Price",
    "Settings",
    "Source",
    "Tenant",
    "coach_name",
    "load_for_tenant",
    "load_settings",
    "naming_tenant",
    "read_text",
]
