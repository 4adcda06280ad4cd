{apiVersion: v1, kind: ConfigMap, metadata: {name: tuned}, data: {size: small, mode: old}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: left-out}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: guarded}, data: {tier: gold}}
---
{apiVersion: v1, kind: Secret, metadata: {name: login}, stringData: {password: first-example}}
