{apiVersion: v1, kind: ConfigMap, metadata: {name: flux-settings}, data: {region: '${REGION}'}}
