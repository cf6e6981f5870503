{{/* Figures that follow from the values, so that they cannot disagree with them. */}}

{{/* Unless it is set: the wait for a slot, a model call, and time to commit. */}}
{{- define "memcoach.drain" -}}
{{- with .Values.settings -}}
{{- .drain | default (addf .slot_wait .model_deadline 20) | ceil | int -}}
{{- end -}}
{{- end }}

{{/* The settings that a running pod cannot reload. A change to these restarts the pods. */}}
{{- define "memcoach.restartSettings" -}}
{{- $given := pick .Values.settings
  "nats_credentials" "nats_ca" "nats_cert" "nats_key" "stream_replicas" "stream_retention"
  "stream_bytes" "recording_bytes" "results_expiry" "model_slots" "claims" "lease" "gap_wait"
  "log_level" -}}
{{- set $given "drain" (include "memcoach.drain" .) | toJson -}}
{{- end }}

{{- define "memcoach.maxWorkers" -}}
{{- $scaling := .Values.worker.autoscaling -}}
{{- $most := eq $scaling.mode "none" | ternary .Values.worker.replicas $scaling.maxReplicas | int -}}
{{- if lt $most (int .Values.worker.replicas) -}}
{{- fail "worker.autoscaling.maxReplicas is below worker.replicas. Raise it." -}}
{{- end -}}
{{- with $scaling.maxModelCalls -}}
{{- $most = min $most (div . $.Values.settings.model_slots) -}}
{{- if lt $most (int $.Values.worker.replicas) -}}
{{- fail "worker.replicas times settings.model_slots is over worker.autoscaling.maxModelCalls. Lower settings.model_slots." -}}
{{- end -}}
{{- end -}}
{{- $most -}}
{{- end }}

{{- define "memcoach.series" -}}
{{- .Values.monitoring.selector | default (printf `namespace="%s",job=~"%s-(worker|gateway|proxy)"` .Release.Namespace (include "memcoach.name" .)) -}}
{{- end }}

{{/* Due plus leased sessions. Every pod reports the whole deployment's, hence max. */}}
{{- define "memcoach.backlog" -}}
max(sum without (state) (memcoach_backlog_sessions{ {{- include "memcoach.series" . -}} }))
{{- end }}

{{/* What workers scale on. Ten messages that wait in the stream count as one session. */}}
{{- define "memcoach.demand" -}}
{{ include "memcoach.backlog" . }} + (max(memcoach_stream_unread_messages{ {{- include "memcoach.series" . -}} }) or vector(0)) / 10
{{- end }}
