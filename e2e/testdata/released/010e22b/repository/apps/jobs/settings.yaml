{apiVersion: v1, kind: ConfigMap, metadata: {name: jobs, namespace: shop}, data: {workers: four}}
