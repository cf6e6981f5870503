{{- $scaling := .Values.worker.autoscaling -}}
{{- $name := printf "%s-worker" (include "memcoach.name" .) -}}
{{- if eq $scaling.mode "keda" }}
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  {{- include "memcoach.metadata" (list . "worker") | nindent 2 }}
  annotations:
    # On an upgrade from the mode hpa, KEDA finds that autoscaler still there, and would refuse.
    scaledobject.keda.sh/transfer-hpa-ownership: "true"
spec:
  scaleTargetRef:
    name: {{ $name }}
  # Never zero: only a worker answers an agent that opens a session or asks for a vet.
  minReplicaCount: {{ int .Values.worker.replicas }}
  maxReplicaCount: {{ include "memcoach.maxWorkers" . }}
  advanced:
    horizontalPodAutoscalerConfig:
      name: {{ $name }}
      behavior:
        {{- toYaml $scaling.behavior | nindent 8 }}
  triggers:
    - type: prometheus
      metricType: AverageValue
      metadata:
        serverAddress: {{ required "The mode keda needs worker.autoscaling.prometheusUrl." $scaling.prometheusUrl | quote }}
        query: {{ include "memcoach.demand" . | quote }}
        threshold: {{ divf (mul .Values.settings.model_slots $scaling.targetPercent) 100 | quote }}
        # No data is an error, which holds the count, and not an empty backlog.
        ignoreNullValues: "false"
      {{- with $scaling.prometheusAuthentication }}
      authenticationRef:
        name: {{ quote . }}
      {{- end }}
{{- else if eq $scaling.mode "hpa" }}
{{- range lookup "autoscaling/v2" "HorizontalPodAutoscaler" .Release.Namespace $name | dig "metadata" "ownerReferences" list }}
{{- if eq .kind "ScaledObject" }}
{{- fail "KEDA owns the workers' autoscaler, and would delete it as it goes. Upgrade with worker.autoscaling.mode=none first, and then with hpa." }}
{{- end }}
{{- end }}
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  {{- include "memcoach.metadata" (list . "worker") | nindent 2 }}
spec:
  scaleTargetRef:
    apiVersion: apps/v1
    kind: Deployment
    name: {{ $name }}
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
