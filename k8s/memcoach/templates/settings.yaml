{{- $settings := merge (dict "drain" (include "memcoach.drain" . | int)) (deepCopy .Values.settings) -}}
{{- include "memcoach.restoreOff" $settings -}}
{{- include "memcoach.refuseBooleanKeys" (list $settings "settings") -}}
{{- include "memcoach.refuseBooleanKeys" (list .Values.files "files") -}}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "memcoach.metadata" (list . "settings") | nindent 2 }}
data:
  {{- merge (dict "memcoach.toml" (toToml $settings)) .Values.files | toYaml | nindent 2 }}
