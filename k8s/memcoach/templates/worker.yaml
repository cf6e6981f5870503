{{- $worker := list . "worker" -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "memcoach.metadata" $worker | nindent 2 }}
spec:
  {{- if eq .Values.worker.autoscaling.mode "none" }}
  replicas: {{ include "memcoach.maxWorkers" . }}
  {{- end }}
  {{- include "memcoach.rollout" $worker | nindent 2 }}
    spec:
      # The drain, and time to hand back what outlasts it.
      terminationGracePeriodSeconds: {{ include "memcoach.drain" . | add 15 }}
      {{- include "memcoach.pod" $worker | nindent 6 }}
      containers:
        - {{ include "memcoach.container" $worker | indent 10 | trim }}
          {{- with .Values.worker.existingSecret }}
          envFrom:
            - secretRef: {name: {{ quote . }}}
          {{- end }}
---
# Only for scraping: work reaches workers through NATS.
apiVersion: v1
kind: Service
metadata:
  {{- include "memcoach.metadata" $worker | nindent 2 }}
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector:
    {{- include "memcoach.selector" $worker | nindent 4 }}
  ports:
    - {name: http, port: 8080, targetPort: http}
---
{{ include "memcoach.disruptionBudget" $worker }}
