{{/* Short enough that a component's name after it still fits a DNS label. */}}
{{- define "memcoach.name" -}}
{{- $name := contains "memcoach" .Release.Name | ternary .Release.Name (printf "%s-memcoach" .Release.Name) | replace "." "-" -}}
{{- if gt (len $name) 45 -}}
{{- $name = printf "%s-%s" (trunc 38 $name) (sha256sum $name | trunc 6) -}}
{{- end -}}
{{- $name -}}
{{- end }}

{{/* The rest take (list $ COMPONENT). */}}
{{- define "memcoach.selector" -}}
app.kubernetes.io/name: memcoach
app.kubernetes.io/instance: {{ (first .).Release.Name | quote }}
app.kubernetes.io/component: {{ last . }}
{{- end }}

{{- define "memcoach.labels" -}}
{{ include "memcoach.selector" . }}
app.kubernetes.io/version: {{ (first .).Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ (first .).Release.Service }}
{{- end }}

{{- define "memcoach.metadata" -}}
name: {{ include "memcoach.name" (first .) }}-{{ last . }}
namespace: {{ (first .).Release.Namespace | quote }}
labels:
  {{- include "memcoach.labels" . | nindent 2 }}
{{- end }}

{{/* A label selector for the pods and Services of workers, gateways and proxies together. */}}
{{- define "memcoach.services" -}}
matchLabels:
  app.kubernetes.io/name: memcoach
  app.kubernetes.io/instance: {{ .Release.Name | quote }}
matchExpressions:
  - {key: app.kubernetes.io/component, operator: In, values: [worker, gateway, proxy]}
{{- end }}
