receivers:
  otlp:
    protocols:
      http:
        endpoint: 0.0.0.0:4318

processors:
  batch:

exporters:
  otlphttp/jaeger:
    endpoint: http://jaeger:4318
  nop:

service:
  pipelines:
    traces:
      receivers: [otlp]
      processors: [batch]
      exporters: [otlphttp/jaeger]
    # Prometheus scrapes the same metrics. Name an exporter here to send them elsewhere too.
    metrics:
      receivers: [otlp]
      exporters: [nop]
