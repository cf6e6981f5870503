# Values for a production release, to copy and adjust. docs/running/deployment.md creates the Secrets.
nats:
  existingSecret: memcoach-nats
redis:
  existingSecret: memcoach-redis

settings:
  model: anthropic:claude-opus-5-5
  stream_replicas: 3
  session_budget: 2.50
  tenant_budget: 500
  allowed_policies: [rules]
  tenants:
    research: {tenant_budget: 50, tenant_calls: 20, allowed_policies: [paper]}

worker:
  existingSecret: memcoach-model
  autoscaling:
    mode: keda
    maxModelCalls: 2000
    prometheusUrl: http://prometheus-operated.monitoring:9090

gateway:
  existingSecret: memcoach-tokens

networkPolicy:
  clients:
    - namespaceSelector:
        matchLabels: {kubernetes.io/metadata.name: agents}
  egress:
    # The model provider, NATS, Redis and the collector.
    - ports: [{port: 443}, {port: 4222}, {port: 6379}, {port: 4318}]

monitoring:
  otlpEndpoint: http://collector.monitoring:4318
  serviceMonitor: true
  alerts: true
