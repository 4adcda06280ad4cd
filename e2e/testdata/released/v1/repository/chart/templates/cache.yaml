apiVersion: v1
kind: ConfigMap
metadata:
  name: cache
data:
  tag: "{{ .Values.tag }}"
  size: {{ .Values.size }}
