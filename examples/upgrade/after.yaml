apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
  namespace: shop
  labels: {app.kubernetes.io/version: 2.0.0}
spec:
  replicas: 2
  selector:
    matchLabels: {app: web}
  template:
    metadata:
      labels: {app: web}
    spec:
      containers:
        - name: web
          image: example.com/web:2.0.0
          resources:
            limits: {cpu: 1000m, memory: 512Mi}
---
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
          envFrom:
            - configMapRef: {name: worker}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: worker
  namespace: shop
data:
  BATCH_SIZE: "200"
  QUEUE: orders
