"""The services on NATS and Redis. All but `views` and `inspector` need the `server` extra."""
