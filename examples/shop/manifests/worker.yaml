apiVersion: apps/v1
kind: Deployment
metadata:
  name: worker
  namespace: shop
spec:
  selector:
    matchLabels: {app: worker}
  template:
    metadata:
      labels: {app: worker}
    spec:
      containers:
        - name: worker
          image: example.com/worker:2.1.0
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: worker
  namespace: shop
data:
  queue: orders
