{{- if .Values.monitoring.alerts }}
{{- $ours := include "memcoach.series" . }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "memcoach.metadata" (list . "alerts") | nindent 2 }}
    {{- with .Values.monitoring.labels }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
spec:
  groups:
    - name: memcoach
      rules:
        {{- $where := printf "namespace: %q, release: %q" .Release.Namespace .Release.Name }}
        - alert: MemcoachNoWorkers
          expr: |
            absent(memcoach_missing_total{ {{- $ours -}} })
          for: 5m
          labels: {severity: critical, {{ $where }}}
          annotations:
            summary: No worker is being scraped.
            description: Agents may be running uncoached. Check the worker pods, then networkPolicy.scrapers.
        - alert: MemcoachBacklogStuck
          expr: |
            max(memcoach_backlog_oldest_age_seconds{ {{- $ours -}} }) > 30
          for: 5m
          labels: {severity: critical, {{ $where }}}
          annotations:
            summary: Sessions wait over 30 seconds for a worker.
            description: Workers are short of CPU, or cannot commit. Their /readyz and logs say which.
        - alert: MemcoachStepsUnread
          expr: |
            max(memcoach_stream_unread_messages{ {{- $ours -}} }) > 0
          for: 5m
          labels: {severity: critical, {{ $where }}}
          annotations:
            summary: Steps wait in the stream, and workers do not catch up.
            description: No worker runs, a tenant floods, or Redis is full or being refilled.
        - alert: MemcoachStreamFull
          expr: |
            max(memcoach_stream_used_ratio{ {{- $ours -}} }) > 0.9
          labels: {severity: critical, {{ $where }}}
          annotations:
            summary: The stream is over 90% full. When full, it refuses every step.
            description: Raise settings.stream_bytes, or lower settings.stream_retention.
        - alert: MemcoachAtCeiling
          expr: |
            {{ include "memcoach.backlog" . }} > {{ include "memcoach.maxWorkers" . | mul .Values.settings.model_slots }}
          for: 15m
          labels: {severity: warning, {{ $where }}}
          annotations:
            summary: More reviews are owed than the most workers have slots for.
            description: Raise the ceiling under worker.autoscaling, or review less often.
        - alert: MemcoachDegraded
          expr: |
            sum by (degraded) (rate(memcoach_verdicts_total{ {{- $ours -}} ,degraded!="none"}[5m]))
              / scalar(sum(rate(memcoach_verdicts_total{ {{- $ours -}} ,decision!="skipped"}[5m]))) > 0.1
          for: 10m
          labels: {severity: warning, {{ $where }}}
          annotations:
            summary: The rules stand in for the model in over a tenth of reviews.
            description: The label `degraded` has the cause, and docs/using/protocol.md explains it.
        - alert: MemcoachStepsMissing
          expr: |
            sum(increase(memcoach_missing_total{ {{- $ours -}} }[15m])) > 0
          labels: {severity: warning, {{ $where }}}
          annotations:
            summary: Steps that agents numbered never reached the stream.
            description: An agent dropped them in an outage, or the stream is full.
        - alert: MemcoachBudgetLow
          expr: |
            100 * min by (tenant) (memcoach_budget_remaining_dollars{ {{- $ours -}} })
              / max by (tenant) (memcoach_budget_dollars{ {{- $ours -}} }) < {{ sub 100 .Values.monitoring.budgetAlertPercent }}
          for: 1m
          labels: {severity: warning, {{ $where }}}
          annotations:
            summary: A tenant has spent over {{ .Values.monitoring.budgetAlertPercent }}% of today's budget.
            description: When it runs out, the rules coach until midnight UTC. `memcoach spend` says where it went.
        - alert: MemcoachSettingsRefused
          expr: |
            max(memcoach_settings_refused{ {{- $ours -}} }) > 0
          for: 5m
          labels: {severity: critical, {{ $where }}}
          annotations:
            summary: Pods refuse their settings or tokens. They keep the last good ones, but no new pod can start.
            description: Their logs have the cause, and so has `memcoach check-settings`.
        {{- if .Values.gateway.enabled }}
        - alert: MemcoachGatewayErrors
          expr: |
            sum(rate(memcoach_gateway_requests_total{ {{- $ours -}} ,status=~"5.."}[5m]))
              / sum(rate(memcoach_gateway_requests_total{ {{- $ours -}} }[5m])) > 0.05
          for: 5m
          labels: {severity: critical, {{ $where }}}
          annotations:
            summary: The gateway fails over 5% of requests.
            description: Check that it can reach NATS and Redis, and that the stream has room.
        {{- end }}
{{- end }}
