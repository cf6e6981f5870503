"""What an operator changes: mutes, corrections, standing cues and marks. Each is audited."""
