{{- if .Values.trial.enabled }}
{{- $nats := dict "image" .Values.trial.natsImage "port" 4222 "command" (list "nats-server" "--addr" "0.0.0.0" "--port" "4222" "--jetstream" "--store_dir" "/data") }}
{{- $redis := dict "image" .Values.trial.redisImage "port" 6379 "command" (list "redis-server" "--bind" "0.0.0.0" "--port" "6379" "--protected-mode" "no" "--dir" "/data" "--appendonly" "yes" "--maxmemory" "384mb" "--maxmemory-policy" "noeviction") }}
{{- range $name, $server := dict "nats" $nats "redis" $redis }}
{{- $component := list $ $name }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "memcoach.metadata" $component | nindent 2 }}
spec:
  replicas: 1
  # Two at once would each hold half of the data.
  strategy: {type: Recreate}
  selector:
    matchLabels:
      {{- include "memcoach.selector" $component | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "memcoach.selector" $component | nindent 8 }}
    spec:
      {{- include "memcoach.confinedPod" $ | nindent 6 }}
      volumes:
        - {name: data, emptyDir: {}}
      containers:
        - name: {{ $name }}
          image: {{ quote $server.image }}
          command: {{ toJson $server.command }}
          ports:
            - {name: {{ $name }}, containerPort: {{ $server.port }}}
          readinessProbe:
            tcpSocket: {port: {{ $name }}}
            periodSeconds: 5
          resources:
            requests: {cpu: 100m, memory: 128Mi}
            limits: {memory: 1Gi}
          {{- include "memcoach.confinedContainer" $component | nindent 10 }}
          volumeMounts:
            - {name: data, mountPath: /data}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "memcoach.metadata" $component | nindent 2 }}
spec:
  selector:
    {{- include "memcoach.selector" $component | nindent 4 }}
  ports:
    - {name: {{ $name }}, port: {{ $server.port }}}
{{- end }}
{{- if and (or .Values.gateway.enabled .Values.proxy.enabled) (not .Values.gateway.existingSecret) }}
{{- /* An upgrade keeps the tokens that it finds. */}}
{{- $kept := lookup "v1" "Secret" .Release.Namespace (printf "%s-tokens" (include "memcoach.name" .)) }}
{{- $new := printf "default:agent:%s\ndefault:operator:%s\n" (randAlphaNum 32) (randAlphaNum 32) }}
---
apiVersion: v1
kind: Secret
metadata:
  {{- include "memcoach.metadata" (list . "tokens") | nindent 2 }}
data:
  tokens: {{ dig "data" "tokens" (b64enc $new) $kept }}
{{- end }}
{{- end }}
