version: 1
failOn: [blocks, overwrites, rejected, unchecked, drift, reset, data-loss]
cacheDir: .cache
offline: true
namespace: shop
createNamespace: true
source:
  https://git.example.com/acme/shop: .
targets:
  - name: files
    cluster: staging
    paths: [k8s]
    deployer: kubectl
    fieldManager: deployer
    follow: false
    forceConflicts: false
  - name: chart
    cluster: staging
    paths: [chart]
    deployer: helm
    release: cache
    values: [staging.yaml]
    set: [tag=2]
    setString: [zone=01]
    setFile: [motd=motd.txt]
    setJson: ['limits={"keys":10}']
    setLiteral: ['peers=a,b']
    resetValues: true
    reuseValues: false
    resetThenReuseValues: false
    noHooks: true
    skipCrds: true
    takeOwnership: true
    serverSide: auto
    install: {serverSide: true, forceConflicts: true}
    upgrade: {serverSide: auto, forceConflicts: false}
  - name: flux
    cluster: staging
    paths: [clusters/prod]
    follow: true
    unit: ['*']
    substitute: {REGION: north}
rules:
  - action: force
    kind: ConfigMap
    namespace: shop
    name: api-*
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
