"""The HTTP gateway. It keeps nothing between requests, so any replica serves any call."""
