# The fields in the spec of each of Argo CD's kinds, in the form that crdschema.OfOutline reads.
# Their names and types are those of https://github.com/argoproj/argo-cd/tree/v3.5.1/manifests/crds

Application: &application
  project!: string
  destination!: &destination {server: string, name: string, namespace: string}
  source: &source
    repoURL!: string
    path: string
    chart: string
    targetRevision: string
    tagPrefix: string
    ref: string
    name: string
    helm: &helm
      releaseName: string
      namespace: string
      valueFiles: [string]
      ignoreMissingValueFiles: boolean
      values: string
      valuesObject: any
      parameters: [{name: string, value: string, forceString: boolean}]
      fileParameters: [{name: string, path: string}]
      version: string
      passCredentials: boolean
      skipCrds: boolean
      skipTests: boolean
      skipSchemaValidation: boolean
      kubeVersion: string
      apiVersions: [string]
    kustomize: &kustomize
      namePrefix: string
      nameSuffix: string
      namespace: string
      images: [string]
      replicas: [{name!: string, count!: any}]
      commonLabels: map
      forceCommonLabels: boolean
      labelWithoutSelector: boolean
      labelIncludeTemplates: boolean
      commonAnnotations: map
      forceCommonAnnotations: boolean
      commonAnnotationsEnvsubst: boolean
      patches: [{patch: string, path: string, target: any, options: any}]
      components: [string]
      ignoreMissingComponents: boolean
      version: string
      kubeVersion: string
      apiVersions: [string]
    directory: &directory
      recurse: boolean
      include: string
      exclude: string
      jsonnet:
        extVars: &variables [{name!: string, value!: string, code: boolean}]
        tlas: *variables
        libs: [string]
    plugin: &plugin
      name: string
      env: &pairs [{name!: string, value!: string}]
      parameters: [{name: string, string: string, array: [string], map: map}]
  sources: [*source]
  sourceHydrator:
    drySource!:
      repoURL!: string
      path!: string
      targetRevision!: string
      helm: *helm
      kustomize: *kustomize
      directory: *directory
      plugin: *plugin
    syncSource!: {targetBranch!: string, path!: string, repoURL: string}
    hydrateTo: {targetBranch!: string}
  syncPolicy:
    automated: {enabled: boolean, prune: boolean, selfHeal: boolean, allowEmpty: boolean}
    syncOptions: [string]
    managedNamespaceMetadata: {labels: map, annotations: map}
    retry:
      limit: integer
      refresh: boolean
      backoff: {duration: string, factor: integer, maxDuration: string}
  ignoreDifferences:
    - group: string
      kind!: string
      name: string
      namespace: string
      jsonPointers: [string]
      jqPathExpressions: [string]
      managedFieldsManagers: [string]
  info: *pairs
  revisionHistoryLimit: integer

ApplicationSet:
  generators!: [any]
  template!:
    metadata!: {name: string, namespace: string, labels: map, annotations: map, finalizers: [string]}
    spec!: *application
  templatePatch: string
  goTemplate: boolean
  goTemplateOptions: [string]
  applyNestedSelectors: boolean
  syncPolicy: {applicationsSync: string, preserveResourcesOnDeletion: boolean}
  ignoreApplicationDifferences: [{name: string, jsonPointers: [string], jqPathExpressions: [string]}]
  preservedFields: {labels: [string], annotations: [string]}
  strategy: {type: string, deletionOrder: string, rollingSync: any}

AppProject:
  description: string
  sourceRepos: [string]
  sourceNamespaces: [string]
  destinations: [*destination]
  destinationServiceAccounts: [{server!: string, namespace: string, defaultServiceAccount!: string}]
  permitOnlyProjectScopedClusters: boolean
  clusterResourceWhitelist: &clusterResources [{group!: string, kind!: string, name: string}]
  clusterResourceBlacklist: *clusterResources
  namespaceResourceWhitelist: &namespacedResources [{group!: string, kind!: string}]
  namespaceResourceBlacklist: *namespacedResources
  orphanedResources: {warn: boolean, ignore: [{group: string, kind: string, name: string}]}
  roles: [{name!: string, description: string, groups: [string], policies: [string], jwtTokens: any}]
  signatureKeys: [{keyID!: string}]
  sourceIntegrity: any
  syncWindows: [any]
