{{/* What workers, gateways and proxies share. Unless noted, each takes (list $ COMPONENT). */}}

{{- define "memcoach.rollout" -}}
{{- $ := first . -}}
{{- $own := get $.Values (last .) -}}
selector:
  matchLabels:
    {{- include "memcoach.selector" . | nindent 4 }}
strategy:
  rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
template:
  metadata:
    labels:
      {{- merge (include "memcoach.labels" . | fromYaml) $own.podLabels | toYaml | nindent 6 }}
    annotations:
      checksum/settings: {{ include "memcoach.restartSettings" $ | sha256sum | quote }}
      {{- with $own.podAnnotations }}
      {{- toYaml . | nindent 6 }}
      {{- end }}
{{- end }}

{{/* Takes $. */}}
{{- define "memcoach.confinedPod" -}}
automountServiceAccountToken: false
# Service links would add MEMCOACH_* variables, which is where settings come from.
enableServiceLinks: false
securityContext:
  {{- toYaml .Values.podSecurityContext | nindent 2 }}
{{- with .Values.image.pullSecrets }}
imagePullSecrets:
  {{- range . }}
  - name: {{ quote . }}
  {{- end }}
{{- end }}
{{- end }}

{{- define "memcoach.confinedContainer" -}}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
{{- end }}

{{- define "memcoach.pod" -}}
{{- $ := first . -}}
{{- $own := get $.Values (last .) -}}
{{ include "memcoach.confinedPod" $ }}
nodeSelector: {{ toJson $own.nodeSelector }}
tolerations: {{ toJson $own.tolerations }}
topologySpreadConstraints:
  {{- $selector := include "memcoach.selector" . }}
  {{- range list "topology.kubernetes.io/zone" "kubernetes.io/hostname" }}
  - topologyKey: {{ . }}
    maxSkew: 1
    whenUnsatisfiable: ScheduleAnyway
    labelSelector:
      matchLabels:
        {{- $selector | nindent 8 }}
    matchLabelKeys: [pod-template-hash]
  {{- end }}
volumes:
  - name: settings
    configMap:
      name: {{ include "memcoach.name" $ }}-settings
  {{- range $folder, $secret := include "memcoach.secrets" . | fromYaml }}
  - name: {{ $folder }}
    secret:
      secretName: {{ quote $secret }}
  {{- end }}
{{- end }}

{{/* The Secrets to mount, by their folders. A mounted one changes in place, as no variable does. */}}
{{- define "memcoach.secrets" -}}
{{- $ := first . -}}
{{- with $.Values.filesSecret }}
secrets: {{ quote . }}
{{- end }}
{{- if ne (last .) "worker" }}
tokens: {{ $.Values.gateway.existingSecret | default (printf "%s-tokens" (include "memcoach.name" $)) | quote }}
{{- else if $.Values.worker.keysSecret }}
keys: {{ quote $.Values.worker.keysSecret }}
{{- end }}
{{- end }}

{{/* Ends in the list of variables, so that a component can add its own. */}}
{{- define "memcoach.container" -}}
{{- $ := first . -}}
{{- $own := get $.Values (last .) -}}
name: {{ last . }}
image: {{ printf "%s:%s" $.Values.image.repository ($.Values.image.tag | default $.Chart.AppVersion) | quote }}
imagePullPolicy: {{ $.Values.image.pullPolicy }}
args: [{{ last . }}, --host, "0.0.0.0", --port, "8080"]
ports:
  - {name: http, containerPort: 8080}
# No probe depends on the model provider, and an outage of NATS or Redis restarts nothing.
startupProbe:
  httpGet: {path: /healthz, port: http}
  periodSeconds: 2
  timeoutSeconds: 2
  failureThreshold: 60
livenessProbe:
  httpGet: {path: /healthz, port: http}
  timeoutSeconds: 5
  failureThreshold: 6
readinessProbe:
  httpGet: {path: /readyz, port: http}
  periodSeconds: 5
  timeoutSeconds: 3
resources:
  {{- toYaml $own.resources | nindent 2 }}
{{ include "memcoach.confinedContainer" . }}
volumeMounts:
  - {name: settings, mountPath: /etc/memcoach/settings, readOnly: true}
  {{- range $folder, $_ := include "memcoach.secrets" . | fromYaml }}
  - {name: {{ $folder }}, mountPath: /etc/memcoach/{{ $folder }}, readOnly: true}
  {{- end }}
env:
  - {name: MEMCOACH_CONFIG, value: /etc/memcoach/settings/memcoach.toml}
  {{- if ne (last .) "worker" }}
  - {name: MEMCOACH_TOKENS_FILE, value: /etc/memcoach/tokens/tokens}
  {{- end }}
  {{- include "memcoach.server" (list $ "nats" 4222) | nindent 2 }}
  {{- include "memcoach.server" (list $ "redis" 6379) | nindent 2 }}
  {{- with $.Values.monitoring.otlpEndpoint }}
  - {name: OTEL_EXPORTER_OTLP_ENDPOINT, value: {{ quote . }}}
  {{- end }}
  {{- with $own.env }}
  {{- toYaml . | nindent 2 }}
  {{- end }}
{{- end }}

{{/* The variable with a server's URL. Takes (list $ SERVER TRIAL_PORT). */}}
{{- define "memcoach.server" -}}
{{- $ := first . -}}
{{- $server := index . 1 -}}
{{- $given := get $.Values $server -}}
{{- if ne 1 (list $given.url $given.existingSecret $.Values.trial.enabled | compact | len) -}}
{{- fail (printf "Set exactly one of %s.url, %s.existingSecret and trial.enabled." $server $server) -}}
{{- end -}}
- name: MEMCOACH_{{ upper $server }}_URL
  {{- if $given.existingSecret }}
  valueFrom:
    secretKeyRef: {name: {{ quote $given.existingSecret }}, key: url}
  {{- else }}
  value: {{ $given.url | default (printf "%s://%s-%s:%d" $server (include "memcoach.name" $) $server (last .)) | quote }}
  {{- end }}
{{- end }}

{{- define "memcoach.disruptionBudget" -}}
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "memcoach.metadata" . | nindent 2 }}
spec:
  maxUnavailable: 25%
  # Or an outage of Redis, which makes every pod unready, would block the draining of nodes.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "memcoach.selector" . | nindent 6 }}
{{- end }}
