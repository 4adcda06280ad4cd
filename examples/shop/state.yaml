# The cluster of the example, as saved by:
#   kubectl get deployments,hpa,services,configmaps -n shop -o yaml --show-managed-fields
apiVersion: v1
items:
- apiVersion: apps/v1
  kind: Deployment
  metadata:
    creationTimestamp: "2026-12-25T10:38:43Z"
    generation: 2
    managedFields:
    - apiVersion: apps/v1
      fieldsType: FieldsV1
      fieldsV1:
        f:spec:
          f:selector: {}
          f:template:
            f:metadata:
              f:labels:
                f:app: {}
            f:spec:
              f:containers:
                k:{"name":"web"}:
                  .: {}
                  f:image: {}
                  f:name: {}
      manager: kubectl
      operation: Apply
      time: "2026-12-25T10:38:43Z"
    - apiVersion: apps/v1
      fieldsType: FieldsV1
      fieldsV1:
        f:spec:
          f:replicas: {}
      manager: autoscaler
      operation: Update
      subresource: scale
    name: web
    namespace: shop
    resourceVersion: "218"
    uid: bfb946a4-fd69-440c-9b67-ecb5d5bceea2
  spec:
    progressDeadlineSeconds: 600
    replicas: 3
    revisionHistoryLimit: 10
    selector:
      matchLabels:
        app: web
    strategy:
      rollingUpdate:
        maxSurge: 25%
        maxUnavailable: 25%
      type: RollingUpdate
    template:
      metadata:
        labels:
          app: web
      spec:
        containers:
        - image: example.com/web:1.4.0
          imagePullPolicy: IfNotPresent
          name: web
          resources: {}
          terminationMessagePath: /dev/termination-log
          terminationMessagePolicy: File
        dnsPolicy: ClusterFirst
        restartPolicy: Always
        schedulerName: default-scheduler
        securityContext: {}
        terminationGracePeriodSeconds: 30
  status: {}
- apiVersion: apps/v1
  kind: Deployment
  metadata:
    creationTimestamp: "2026-12-25T10:38:43Z"
    generation: 2
    managedFields:
    - apiVersion: apps/v1
      fieldsType: FieldsV1
      fieldsV1:
        f:spec:
          f:selector: {}
          f:template:
            f:metadata:
              f:labels:
                f:app: {}
            f:spec:
              f:containers:
                k:{"name":"worker"}:
                  .: {}
                  f:name: {}
      manager: kubectl
      operation: Apply
      time: "2026-12-25T10:38:43Z"
    - apiVersion: apps/v1
      fieldsType: FieldsV1
      fieldsV1:
        f:spec:
          f:template:
            f:spec:
              f:containers:
                k:{"name":"worker"}:
                  f:image: {}
      manager: kubectl-edit
      operation: Update
      time: "2026-12-25T10:38:43Z"
    name: worker
    namespace: shop
    resourceVersion: "219"
    uid: 16886aeb-ee44-4645-bb54-cc60f323c6c2
  spec:
    progressDeadlineSeconds: 600
    replicas: 1
    revisionHistoryLimit: 10
    selector:
      matchLabels:
        app: worker
    strategy:
      rollingUpdate:
        maxSurge: 25%
        maxUnavailable: 25%
      type: RollingUpdate
    template:
      metadata:
        labels:
          app: worker
      spec:
        containers:
        - image: example.com/worker:2.0.1-hotfix
          imagePullPolicy: IfNotPresent
          name: worker
          resources: {}
          terminationMessagePath: /dev/termination-log
          terminationMessagePolicy: File
        dnsPolicy: ClusterFirst
        restartPolicy: Always
        schedulerName: default-scheduler
        securityContext: {}
        terminationGracePeriodSeconds: 30
  status: {}
- apiVersion: autoscaling/v2
  kind: HorizontalPodAutoscaler
  metadata:
    creationTimestamp: "2026-12-25T10:38:43Z"
    generation: 1
    managedFields:
    - apiVersion: autoscaling/v2
      fieldsType: FieldsV1
      fieldsV1:
        f:spec:
          f:maxReplicas: {}
          f:minReplicas: {}
          f:scaleTargetRef:
            f:apiVersion: {}
            f:kind: {}
            f:name: {}
      manager: kubectl
      operation: Apply
      time: "2026-12-25T10:38:43Z"
    name: web
    namespace: shop
    resourceVersion: "213"
    uid: 5816c22b-6706-4a2c-bf85-ab2b2f274cfe
  spec:
    maxReplicas: 10
    metrics:
    - resource:
        name: cpu
        target:
          averageUtilization: 80
          type: Utilization
      type: Resource
    minReplicas: 2
    scaleTargetRef:
      apiVersion: apps/v1
      kind: Deployment
      name: web
  status:
    currentMetrics: null
    desiredReplicas: 0
- apiVersion: v1
  kind: Service
  metadata:
    creationTimestamp: "2026-12-25T10:38:43Z"
    managedFields:
    - apiVersion: v1
      fieldsType: FieldsV1
      fieldsV1:
        f:spec:
          f:ports:
            k:{"port":80,"protocol":"TCP"}:
              .: {}
              f:port: {}
              f:targetPort: {}
          f:selector: {}
      manager: kubectl
      operation: Apply
      time: "2026-12-25T10:38:43Z"
    name: web
    namespace: shop
    resourceVersion: "215"
    uid: 65efbf68-d2e2-421f-80f6-7cef1f047ad5
  spec:
    clusterIP: 10.96.57.236
    clusterIPs:
    - 10.96.57.236
    internalTrafficPolicy: Cluster
    ipFamilies:
    - IPv4
    ipFamilyPolicy: SingleStack
    ports:
    - port: 80
      protocol: TCP
      targetPort: 8080
    selector:
      app: web
    sessionAffinity: None
    type: ClusterIP
  status:
    loadBalancer: {}
- apiVersion: v1
  data:
    queue: orders
  kind: ConfigMap
  metadata:
    creationTimestamp: "2026-12-25T10:38:43Z"
    managedFields:
    - apiVersion: v1
      fieldsType: FieldsV1
      fieldsV1:
        f:data:
          f:queue: {}
      manager: kubectl
      operation: Apply
      time: "2026-12-25T10:38:43Z"
    name: worker
    namespace: shop
    resourceVersion: "217"
    uid: aea8e682-a46a-4350-bab8-e86744877ad6
kind: List
metadata:
  resourceVersion: ""
