version: 1
failOn: [blocks, overwrites, rejected, unchecked, drift, reset]
paths: [k8s]
namespace: shop
createNamespace: true
targets:
  - name: files
    cluster: staging
    deployer: kubectl
    fieldManager: deployer
    forceConflicts: false
  - name: chart
    cluster: staging
    paths: [chart]
    deployer: helm
    release: cache
    values: [staging.yaml]
    set: [tag=2]
    takeOwnership: true
    serverSide: auto
    install: {serverSide: true, forceConflicts: true}
    upgrade: {serverSide: auto, forceConflicts: false}
  - name: argocd
    cluster: staging
    paths: [argocd/settings.yaml]
    application: argocd/application.yaml
  - name: flux
    cluster: staging
    paths: [flux/settings.yaml]
    kustomization: flux/sync.yaml
    substitute: {REGION: north}
rules:
  - action: force
    kind: ConfigMap
    namespace: shop
    name: flux-*
    field: .data.region
    manager: kubectl-edit
    reason: Git has the right region
    expires: 2999-01-01
  - action: cede
    name: tuned
    field: .data.size
    reason: The tuner sets it
  - action: exclude
    name: left-out
    reason: Another team checks it
managers:
  - name: tuner-*
    operation: Update
    class: controller
    description: our tuner
    fields: [.data]
  - name: autoscaler
    subresource: scale
    class: controller
