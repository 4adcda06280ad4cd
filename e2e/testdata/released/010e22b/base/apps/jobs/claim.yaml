apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: results, namespace: shop}
spec:
  accessModes: [ReadWriteOnce]
  resources: {requests: {storage: 1Gi}}
