{{- $settings := merge (dict "drain" (include "memcoach.drain" . | int)) .Values.settings -}}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "memcoach.metadata" (list . "settings") | nindent 2 }}
data:
  {{- merge (dict "memcoach.toml" (toToml $settings)) .Values.files | toYaml | nindent 2 }}
