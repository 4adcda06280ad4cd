{apiVersion: v1, kind: ConfigMap, metadata: {name: cache-warmup}, data: {keys: all}}
