{{/*
Helm reads YAML 1.1, in which a bare off, on, no, yes, n or y is a boolean, also as a key. Where a
policy is named, false can only have been the policy off. Any other such name cannot be told.
*/}}

{{/* Changes the settings that it is given. */}}
{{- define "memcoach.restoreOff" -}}
{{- range $name, $policy := .policies -}}
{{- include "memcoach.restoreName" (list $policy "base" (print "settings.policies." $name) "off") -}}
{{- end -}}
{{- $scopes := dict "settings" . -}}
{{- range $name, $tenant := .tenants -}}
{{- $_ := set $scopes (print "settings.tenants." $name) $tenant -}}
{{- end -}}
{{- range $path, $scope := $scopes -}}
{{- include "memcoach.restoreName" (list $scope "policy" $path "off") -}}
{{- if has false (($scope).allowed_policies | default list) -}}
{{- $_ := set $scope "allowed_policies" (append (without $scope.allowed_policies false) "off") -}}
{{- end -}}
{{- with ($scope).experiment -}}
{{- include "memcoach.restoreName" (list . "control" (print $path ".experiment") "off") -}}
{{- include "memcoach.restoreName" (list . "name" (print $path ".experiment") "") -}}
{{- if hasKey (.arms | default dict) "false" -}}
{{- $_ := unset (set .arms "off" (get .arms "false")) "false" -}}
{{- end -}}
{{- end -}}
{{- end -}}
{{- end }}

{{/* Takes (list TABLE FIELD PATH NAME_FOR_FALSE). */}}
{{- define "memcoach.restoreName" -}}
{{- $table := first . | default dict -}}
{{- $field := index . 1 -}}
{{- $value := get $table $field -}}
{{- if kindIs "bool" $value -}}
{{- if or $value (not (last .)) -}}
{{- fail (printf "%s.%s is a name that YAML reads as %t. Put it in quotes." (index . 2) $field $value) -}}
{{- end -}}
{{- $_ := set $table $field (last .) -}}
{{- end -}}
{{- end }}

{{/* Takes (list TABLE PATH). */}}
{{- define "memcoach.refuseBooleanKeys" -}}
{{- $path := last . -}}
{{- range $key, $value := first . -}}
{{- if has $key (list "true" "false") -}}
{{- fail (printf "%s has a name, such as on, off, yes, no, y or n, that YAML reads as %s. Put it in quotes." $path $key) -}}
{{- else if kindIs "map" $value -}}
{{- include "memcoach.refuseBooleanKeys" (list $value (print $path "." $key)) -}}
{{- end -}}
{{- end -}}
{{- end }}
