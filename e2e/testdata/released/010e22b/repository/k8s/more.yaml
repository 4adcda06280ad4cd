{apiVersion: v1, kind: ConfigMap, metadata: {name: tuned}, data: {size: small, mode: new}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: left-out}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: guarded}, data: {tier: tin}}
---
{apiVersion: v1, kind: Secret, metadata: {name: login}, stringData: {password: second-example}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: new}}
