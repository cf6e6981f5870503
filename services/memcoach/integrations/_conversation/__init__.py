"""What the adapters share: following a conversation, and placing the coach's words in it."""
