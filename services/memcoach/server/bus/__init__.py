"""NATS: a connection that outlasts outages, and the JetStream stream of steps."""
