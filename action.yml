name: ssa-preflight
description: Show what a pull request changes in Kubernetes, what restarts, and what its deploy would fail on or overwrite.
branding:
  icon: shield
  color: blue

# Inputs carry the names of the command line's flags. An empty one leaves the flag's default.
inputs:
  command:
    description: "check, drift, audit, snapshot, units, render or report. The default is check."
  paths:
    description: "Files, folders, globs, kustomizations or charts, one a line. The default is the config file's, or else the roots of a Flux or Argo CD repository. For report, the JSON reports."
  github-token:
    description: "Token for comments, suggestions, statuses and issues, and for fetching the base."
    default: ${{ github.token }}
  working-directory:
    description: "Folder of the workspace to run in, such as the path given to actions/checkout."

  deployer:
    description: "Tool that runs the real deploy: kubectl, kubectl-client-side, helm, argocd, flux, flux-helm, kix, atmos or atmos-kubernetes."
  field-manager:
    description: "Manager name of the real deploy. Without deployer, a plain server-side apply."
  namespace:
    description: "Namespace of objects that name none, or the one to audit."
  all-namespaces:
    description: "true audits every namespace, and the cluster scope."
  for:
    description: "Command that a snapshot is for: check or audit."
  create-namespace:
    description: "true if the deployer creates the namespace when it is missing."
  release:
    description: "Helm release name."
  values:
    description: "Helm values files, one a line."
  set:
    description: "Helm values as key=value, one a line."
  set-string:
    description: "Helm values that stay text, as key=value, one a line."
  set-file:
    description: "Helm values from files, as key=FILE, one a line."
  set-json:
    description: "Helm values as key=JSON, one a line."
  set-literal:
    description: "Helm values taken as they are, as key=value, one a line."
  reset-values:
    description: "true if the deploy passes Helm's --reset-values."
  reuse-values:
    description: "true if the deploy passes Helm's --reuse-values."
  reset-then-reuse-values:
    description: "true if the deploy passes Helm's --reset-then-reuse-values."
  no-hooks:
    description: "true if the deploy passes Helm's --no-hooks."
  skip-crds:
    description: "true if the deploy passes Helm's --skip-crds."
  repo:
    description: "Helm repository that has the chart which paths names."
  version:
    description: "Version, or range, of a chart from a repository or a registry."
  server-side:
    description: "Apply method of Helm, Atmos or Argo CD: auto, true or false."
  force-conflicts:
    description: "true previews a forced deploy, which passes and lists each field taken."
  take-ownership:
    description: "true if the deploy passes Helm's --take-ownership."
  application:
    description: "Argo CD Application: its file, or NAMESPACE/NAME for the live one."
  kustomization:
    description: "Flux Kustomization: its file, or NAMESPACE/NAME for the live one."
  substitute:
    description: "Flux variables as NAME=VALUE, one a line."
  follow:
    description: "false stops at the objects given. The default also checks what Flux's and Argo CD's objects deploy."
  helmfile:
    description: "Helmfile to run helmfile on, which the action's image lacks. There, use helmfile-output."
  helmfile-environment:
    description: "Environment of the helmfile."
  other-helmfile:
    description: "Helmfiles that deploy to other clusters, one a line, as FILE or FILE:ENVIRONMENT. The action's image lacks helmfile."
  helmfile-output:
    description: "File with the output of helmfile build --embed-values, whose releases are checked."
  atmos:
    description: "Atmos stack to check. Without atmos-output it runs Atmos, which the action's image lacks."
  atmos-output:
    description: "File with the output of atmos describe stacks --format json, whose components are checked."
  unit:
    description: "Check only the units that match these patterns, one a line."
  shares:
    description: "Most jobs in the matrix that units gives."
  source:
    description: "Sources to read from a folder or a mirror, as FROM=TO, one a line."
  allow-host:
    description: "Hosts to fetch from although they are loopback, link-local, private or plain HTTP, one a line."
  allow-path:
    description: "Folders outside the checkout that the repository's files may refer to, one a line."
  cache-dir:
    description: "Folder for fetched charts and sources."
  offline:
    description: "true fetches nothing, and uses only what the cache has."
  config:
    description: "Config file. The default is .ssa-preflight.yaml if it exists."
  target:
    description: "Targets of the config file to run, one a line. Without targets there, a name for this run."

  cluster:
    description: "Where dry runs go: live, mirror, embedded or kind. By default live if the identity may dry-run, else mirror."
  kubeconfig:
    description: "Kubeconfig, as a path in the workspace or as its content."
  context:
    description: "Kubeconfig context."
  token:
    description: "Bearer token for the cluster, in place of the kubeconfig's user. The action runs no credential plugins."
  cluster-context:
    description: "Maps cluster aliases to contexts, as ALIAS=CONTEXT, one a line."
  cluster-state:
    description: "Maps cluster aliases to state files, as ALIAS=FILE, one a line."
  state:
    description: "Snapshot, or kubectl dump with managedFields, to check against."
  max-state-age:
    description: "Refuse a snapshot older than this, such as 36h."
  seed:
    description: "Manifests to apply to the sandbox first, as MANAGER=PATH, one a line."
  kind-image:
    description: "Node image for a kind sandbox, and so its Kubernetes version."
  kind-name:
    description: "Existing kind cluster to check against. It is never deleted."
  concurrency:
    description: "Most requests in flight."
  timeout:
    description: "Time limit, after which the rest is unchecked, such as 10m."

  fail-on:
    description: "Comma list of blocks, overwrites, rejected, harm, unchecked, drift, hazards or a hazard code, or none. The default is the first six."
  on-error:
    description: "continue or halt, after the first failure."
  base:
    description: "Checkout of the base, or its rendered output. The action finds the base of a pull request by itself."
  changed-only:
    description: "true sends only the objects that differ from the base."
  previous:
    description: "JSON report of the last drift scan, in place of the history in the issue."
  scope:
    description: "What a snapshot covers: namespaces or objects."

  show-values:
    description: "all or safe. The default is safe on public repositories."
  format:
    description: "Format of the report in the log, or in output: text, markdown or json."
  output:
    description: "File to write the report or the snapshot to."
  report-dir:
    description: "Folder for the full JSON and markdown reports."
  comment:
    description: "When to create a pull request comment: auto (when something changes or is found), findings, always or never."
  comment-key:
    description: "Keeps this run's comment or issue apart from another's, as in a matrix."
  suggestions:
    description: "false turns review suggestions off."
  status-context:
    description: "Also set a commit status with this name."
  issue:
    description: "When a drift scan keeps an issue for each target, and an audit its one: auto, always or never."

outputs:
  verdict:
    description: "pass, fail or incomplete."
  conflicts:
    description: "Number of conflicts that block or overwrite."
  blocks:
    description: "Number of conflicts that will stop the deploy."
  overwrites:
    description: "Number of conflicts that the deploy will overwrite."
  rejected:
    description: "Number of rejected objects."
  unchecked:
    description: "Number of objects that could not be checked."
  hazards:
    description: "Number of hazards."
  deletions:
    description: "Number of objects that the deploy deletes."
  changes:
    description: "Number of objects that the change adds, updates or deletes."
  images:
    description: "JSON list of the container images that the change brings."
  drift:
    description: "Number of differences from Git."
  existing:
    description: "Number of findings that the base has too. The other counts leave them out."
  matrix:
    description: "From units: a job matrix. Each job has a number, share, and a value for the input unit."
  report-json:
    description: "Path of the full JSON report."
  report-markdown:
    description: "Path of the full markdown report."
  comment-url:
    description: "Address of the pull request comment, if there is one."
  issue-url:
    description: "Address of the audit's issue, or of the first target's drift issue, if there is one."

runs:
  using: docker
  image: Dockerfile
  # A runner in Kubernetes replaces the image's own entry point and arguments.
  entrypoint: /usr/local/bin/ssa-preflight
  args: [action]
  post-entrypoint: /usr/local/bin/ssa-preflight-post
