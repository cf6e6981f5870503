{{- if .Values.monitoring.serviceMonitor }}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- include "memcoach.metadata" (list . "metrics") | nindent 2 }}
    {{- with .Values.monitoring.labels }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
spec:
  selector:
    {{- include "memcoach.services" . | nindent 4 }}
  endpoints:
    - {port: http, path: /metrics, interval: 15s}
{{- end }}
