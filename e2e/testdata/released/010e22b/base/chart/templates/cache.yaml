apiVersion: v1
kind: ConfigMap
metadata:
  name: cache
data:
  tag: {{ .Values.tag | quote }}
  size: {{ .Values.size | quote }}
  zone: {{ .Values.zone | quote }}
  motd: {{ .Values.motd | quote }}
  limits: {{ .Values.limits | toJson | quote }}
  peers: {{ .Values.peers | quote }}
