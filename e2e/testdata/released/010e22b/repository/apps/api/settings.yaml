{apiVersion: v1, kind: ConfigMap, metadata: {name: api-settings, namespace: shop}, data: {region: '${REGION}', log: debug}}
