# The whole platform on one machine, published on loopback only. See docs/running/deployment.md.
name: memcoach

x-memcoach: &memcoach
  build: {context: .., dockerfile: infra/Dockerfile}
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  restart: unless-stopped
  depends_on: [nats, redis, collector]
  healthcheck:
    test: [CMD, python, -c, "import urllib.request as u; u.urlopen('http://127.0.0.1:8080/readyz')"]
    interval: 10s
    start_period: 30s

x-servers: &servers
  MEMCOACH_NATS_URL: nats://nats:4222
  MEMCOACH_REDIS_URL: redis://redis:6379
  OTEL_EXPORTER_OTLP_ENDPOINT: http://collector:4318

services:
  worker:
    <<: *memcoach
    command: [worker, --host, 0.0.0.0, --port, "8080"]
    environment:
      <<: *servers
      # Passed on from your shell, if set there. With no model, nothing is spent.
      MEMCOACH_MODEL:
      MEMCOACH_POLICY:
      MEMCOACH_SESSION_BUDGET:
      MEMCOACH_TENANT_BUDGET:
      ANTHROPIC_API_KEY:
      ANTHROPIC_BASE_URL:
      OPENAI_API_KEY:
      OPENAI_BASE_URL:
      MEMCOACH_OPENAI_API:
      AWS_REGION:
      AWS_BEARER_TOKEN_BEDROCK:
    deploy: {replicas: 2}
    stop_grace_period: 105s

  gateway:
    <<: *memcoach
    command: [gateway, --host, 0.0.0.0, --port, "8080"]
    environment:
      <<: *servers
      MEMCOACH_TOKENS: ${MEMCOACH_TOKENS:?set it to tenant:role:token, as docs/running/deployment.md shows}
    ports: ["127.0.0.1:8080:8080"]
    stop_grace_period: 75s

  proxy:
    <<: *memcoach
    command: [proxy, --host, 0.0.0.0, --port, "8080"]
    environment:
      <<: *servers
      MEMCOACH_TOKENS:
      MEMCOACH_PROXY_ANTHROPIC: ${MEMCOACH_PROXY_ANTHROPIC:-https://api.anthropic.com}
      MEMCOACH_PROXY_OPENAI: ${MEMCOACH_PROXY_OPENAI:-https://api.openai.com}
      MEMCOACH_PROXY_WAIT:
      MEMCOACH_PROXY_VET:
    ports: ["127.0.0.1:8090:8080"]
    stop_grace_period: 105s

  nats:
    image: nats:2.11-alpine
    command: [nats-server, --jetstream, --store_dir, /data]
    ports: ["127.0.0.1:4222:4222"]
    volumes: ["nats:/data"]
    restart: unless-stopped

  redis:
    image: redis:7.4-alpine
    command: [redis-server, --appendonly, "yes", --maxmemory-policy, noeviction]
    volumes: ["redis:/data"]
    restart: unless-stopped

  collector:
    image: otel/opentelemetry-collector:0.130.0
    command: [--config, /etc/collector.yaml]
    # For your agent's own spans, so that one trace runs from it to the model call.
    ports: ["127.0.0.1:4318:4318"]
    volumes: ["./collector.yaml:/etc/collector.yaml:ro"]
    depends_on: [jaeger]

  jaeger:
    image: jaegertracing/jaeger:2.9.0
    ports: ["127.0.0.1:16686:16686"]

  prometheus:
    image: prom/prometheus:v3.5.0
    ports: ["127.0.0.1:9090:9090"]
    volumes: ["./prometheus.yaml:/etc/prometheus/prometheus.yml:ro"]

  grafana:
    image: grafana/grafana:12.1.0
    environment:
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_AUTH_DISABLE_LOGIN_FORM: "true"
      GF_SECURITY_DISABLE_INITIAL_ADMIN_CREATION: "true"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboard.json
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_ANALYTICS_CHECK_FOR_UPDATES: "false"
      GF_ANALYTICS_CHECK_FOR_PLUGIN_UPDATES: "false"
    ports: ["127.0.0.1:3000:3000"]
    volumes:
      - ./grafana/datasource.yaml:/etc/grafana/provisioning/datasources/datasource.yaml:ro
      - ./grafana/dashboard.json:/etc/grafana/dashboard.json:ro
    depends_on: [prometheus]

volumes:
  nats:
  redis:
