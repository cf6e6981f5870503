apiVersion: v2
name: memcoach
description: A memory coach for long-running LLM agents, as workers and an HTTP gateway.
type: application
version: 0.2.0
appVersion: "0.2.0"
# The gateway's preStop hook uses the sleep action.
kubeVersion: ">=1.30.0-0"
