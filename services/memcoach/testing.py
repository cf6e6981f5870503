"""For testing an agent against a coach that has a model, with no key and no network."""

from memcoach.engine.models.scripted import ScriptedModel

__all__ = ["ScriptedModel"]
