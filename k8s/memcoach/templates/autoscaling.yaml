{{- $scaling := .Values.worker.autoscaling -}}
{{- if eq $scaling.mode "keda" }}
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  {{- include "memcoach.metadata" (list . "worker") | nindent 2 }}
spec:
  scaleTargetRef:
    name: {{ include "memcoach.name" . }}-worker
  # Never zero: workers also ingest, and a step is no backlog until it has been ingested.
  minReplicaCount: {{ int .Values.worker.replicas }}
  maxReplicaCount: {{ include "memcoach.maxWorkers" . }}
  advanced:
    horizontalPodAutoscalerConfig:
      behavior:
        {{- toYaml $scaling.behavior | nindent 8 }}
  triggers:
    - type: prometheus
      metricType: AverageValue
      metadata:
        serverAddress: {{ required "The mode keda needs worker.autoscaling.prometheusUrl." $scaling.prometheusUrl | quote }}
        query: {{ include "memcoach.backlog" . | quote }}
        threshold: {{ divf (mul .Values.settings.model_slots $scaling.targetPercent) 100 | quote }}
        # No data is an error, which holds the count, and not an empty backlog.
        ignoreNullValues: "false"
      {{- with $scaling.prometheusAuthentication }}
      authenticationRef:
        name: {{ quote . }}
      {{- end }}
{{- else if eq $scaling.mode "hpa" }}
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  {{- include "memcoach.metadata" (list . "worker") | nindent 2 }}
spec:
  scaleTargetRef:
    apiVersion: apps/v1
    kind: Deployment
    name: {{ include "memcoach.name" . }}-worker
  minReplicas: {{ int .Values.worker.replicas }}
  maxReplicas: {{ include "memcoach.maxWorkers" . }}
  behavior:
    {{- toYaml $scaling.behavior | nindent 4 }}
  metrics:
    - type: ContainerResource
      containerResource:
        name: cpu
        container: worker
        target: {type: Utilization, averageUtilization: {{ int $scaling.targetPercent }}}
{{- end }}
