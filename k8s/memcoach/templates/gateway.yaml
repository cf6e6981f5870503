{{- if .Values.gateway.enabled }}
{{- $gateway := list . "gateway" -}}
{{- if not (or .Values.gateway.existingSecret .Values.trial.enabled) }}
{{- fail "Set gateway.existingSecret to a Secret whose key `tokens` holds lines of tenant:role:token, or set gateway.enabled=false." }}
{{- end -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "memcoach.metadata" $gateway | nindent 2 }}
spec:
  replicas: {{ int .Values.gateway.replicas }}
  {{- include "memcoach.rollout" $gateway | nindent 2 }}
    spec:
      # The preStop sleep, and a request that waits its full 60 seconds.
      terminationGracePeriodSeconds: 80
      {{- include "memcoach.pod" $gateway | nindent 6 }}
      containers:
        - {{ include "memcoach.container" $gateway | indent 10 | trim }}
          lifecycle:
            # Requests keep coming until every node has dropped this endpoint.
            preStop:
              sleep: {seconds: 5}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "memcoach.metadata" $gateway | nindent 2 }}
spec:
  selector:
    {{- include "memcoach.selector" $gateway | nindent 4 }}
  ports:
    - {name: http, port: 8080, targetPort: http}
---
{{ include "memcoach.disruptionBudget" $gateway }}
{{- end }}
