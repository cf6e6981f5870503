image:
  # Build infra/Dockerfile, and push it where your cluster can pull it.
  repository: memcoach
  # Default: the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

# Give each a `url`, or if it holds a password, an `existingSecret` with the key `url`.
nats:
  url: ""
  existingSecret: ""
redis:
  url: ""
  existingSecret: ""

# One NATS, one Redis and generated tokens, for trying memcoach. The servers have no password, and
# their data goes with their pods.
trial:
  enabled: false
  natsImage: nats:2.11-alpine
  redisImage: redis:7.4-alpine

# The settings file of docs/running/configuration.md, tables included, written as YAML. Pods reload
# it, and restart only for a setting that needs it.
settings:
  # model: anthropic:claude-opus-5-5
  # The scaling rule follows from the first of these, and the grace period from the other two.
  model_slots: 200
  model_deadline: 60
  slot_wait: 10

# Files beside the settings file, by name, such as a policy's prompts.
files: {}

# A Secret to mount at /etc/memcoach/secrets, for TLS files and NATS credentials.
filesSecret: ""

worker:
  # A Secret whose keys become variables, such as ANTHROPIC_API_KEY. The gateway never gets them.
  existingSecret: ""
  # A Secret to mount at /etc/memcoach/keys, for `provider_keys` that change without a restart.
  keysSecret: ""
  # With autoscaling, the fewest.
  replicas: 2
  autoscaling:
    # keda scales on the review backlog, hpa on CPU, and none not at all.
    mode: hpa
    maxReplicas: 20
    # The provider's quota, as calls in flight. No more workers run than fit their slots into it.
    maxModelCalls: null
    # The share of model slots (keda) or of requested CPU (hpa) to keep in use.
    targetPercent: 70
    # For keda: the Prometheus that scrapes this release, and a TriggerAuthentication if it needs one.
    prometheusUrl: ""
    prometheusAuthentication: ""
    # Out at once, as a review that waits past `slot_wait` is degraded. In slowly.
    behavior:
      scaleUp:
        stabilizationWindowSeconds: 0
        selectPolicy: Max
        policies:
          - {type: Percent, value: 100, periodSeconds: 15}
          - {type: Pods, value: 4, periodSeconds: 15}
      scaleDown:
        stabilizationWindowSeconds: 300
        selectPolicy: Max
        policies:
          - {type: Percent, value: 25, periodSeconds: 60}
  # A worker is one event loop, so it gains nothing from more than a core.
  resources:
    requests: {cpu: 500m, memory: 384Mi}
    limits: {memory: 1Gi}
  env: []
  podLabels: {}
  podAnnotations: {}
  nodeSelector: {}
  tolerations: []

gateway:
  enabled: true
  # A Secret with the key `tokens`: lines of tenant:role:token. Pods reload it.
  existingSecret: ""
  replicas: 2
  resources:
    requests: {cpu: 250m, memory: 256Mi}
    limits: {memory: 512Mi}
  env: []
  podLabels: {}
  podAnnotations: {}
  nodeSelector: {}
  tolerations: []

# The model proxy of docs/using/proxy.md. It takes the gateway's tokens, and needs
# `settings.proxy_anthropic` or `settings.proxy_openai`. `settings.drain` is how long a stream has to
# end when its pod stops.
proxy:
  enabled: false
  replicas: 2
  resources:
    requests: {cpu: 500m, memory: 512Mi}
    limits: {memory: 1Gi}
  env: []
  podLabels: {}
  podAnnotations: {}
  nodeSelector: {}
  tolerations: []

# Where the platform assigns user ids, as OpenShift does, set the three ids to null.
podSecurityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532
  seccompProfile: {type: RuntimeDefault}

networkPolicy:
  enabled: true
  # Who may call the gateway, the proxy and the trial's NATS. Add your ingress controller here.
  clients:
    - podSelector: {}
  # Who may scrape /metrics.
  scrapers:
    - namespaceSelector:
        matchLabels: {kubernetes.io/metadata.name: monitoring}
  # Egress rules. With any, all else is denied but DNS and the trial's servers.
  egress: []

monitoring:
  # Traces and metrics go here over OTLP/HTTP, such as http://collector.monitoring:4318.
  otlpEndpoint: ""
  # These two need the Prometheus Operator, and carry `labels` so that it selects them.
  serviceMonitor: false
  alerts: false
  labels: {}
  # The share of a tenant's daily budget past which an alert fires.
  budgetAlertPercent: 80
  # The label matchers that pick this release's series. Default: those that the ServiceMonitor gives.
  selector: ""
