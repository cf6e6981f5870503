{{- if .Values.networkPolicy.enabled }}
{{- $policy := .Values.networkPolicy }}
{{- $ours := list (dict "podSelector" (include "memcoach.services" . | fromYaml)) }}
{{- $admitted := dict "worker" (list 8080 $policy.scrapers) }}
{{- range list "gateway" "proxy" }}
{{- if (get $.Values .).enabled }}
{{- $_ := set $admitted . (list 8080 (concat $policy.clients $policy.scrapers)) }}
{{- end }}
{{- end }}
{{- if .Values.trial.enabled }}
{{- $_ := set $admitted "nats" (list 4222 (concat $ours $policy.clients)) }}
{{- $_ := set $admitted "redis" (list 6379 $ours) }}
{{- end }}
{{- range $component, $rule := $admitted }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "memcoach.metadata" (list $ $component) | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "memcoach.selector" (list $ $component) | nindent 6 }}
  policyTypes: [Ingress]
  {{- /* A rule with no peers would admit everyone. */}}
  {{- with last $rule }}
  ingress:
    - ports:
        - port: {{ first $rule }}
      from:
        {{- toYaml . | nindent 8 }}
  {{- end }}
{{- end }}
{{- with $policy.egress }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "memcoach.metadata" (list $ "egress") | nindent 2 }}
spec:
  podSelector:
    {{- include "memcoach.services" $ | nindent 4 }}
  policyTypes: [Egress]
  egress:
    - ports:
        - {port: 53, protocol: UDP}
        - {port: 53, protocol: TCP}
    {{- if $.Values.trial.enabled }}
    - to:
        {{- range list "nats" "redis" }}
        - podSelector:
            matchLabels:
              {{- include "memcoach.selector" (list $ .) | nindent 14 }}
        {{- end }}
    {{- end }}
    {{- toYaml . | nindent 4 }}
{{- end }}
{{- end }}
