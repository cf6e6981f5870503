{{- if .Values.proxy.enabled }}
{{- $proxy := list . "proxy" -}}
{{- if not (or .Values.settings.proxy_anthropic .Values.settings.proxy_openai) }}
{{- fail "The proxy needs an upstream. Set settings.proxy_anthropic, settings.proxy_openai or both." }}
{{- end -}}
{{- if not (or .Values.gateway.existingSecret .Values.trial.enabled) }}
{{- fail "Set gateway.existingSecret to a Secret whose key `tokens` holds lines of tenant:role:token. The proxy reads it too." }}
{{- end -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "memcoach.metadata" $proxy | nindent 2 }}
spec:
  replicas: {{ int .Values.proxy.replicas }}
  {{- include "memcoach.rollout" $proxy | nindent 2 }}
    spec:
      # The preStop sleep, the open streams, and time to report the last steps.
      terminationGracePeriodSeconds: {{ add (include "memcoach.drain" .) 15 }}
      {{- include "memcoach.pod" $proxy | nindent 6 }}
      containers:
        - {{ include "memcoach.container" $proxy | indent 10 | trim }}
          lifecycle:
            # Requests keep coming until every node has dropped this endpoint.
            preStop:
              sleep: {seconds: 5}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "memcoach.metadata" $proxy | nindent 2 }}
spec:
  selector:
    {{- include "memcoach.selector" $proxy | nindent 4 }}
  # Any replica can serve any request, but one that served the last need not ask for the session.
  sessionAffinity: ClientIP
  ports:
    - {name: http, port: 8080, targetPort: http}
---
{{ include "memcoach.disruptionBudget" $proxy }}
{{- end }}
