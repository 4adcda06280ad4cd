{apiVersion: v1, kind: ConfigMap, metadata: {name: argocd-settings}, data: {mode: normal}}
