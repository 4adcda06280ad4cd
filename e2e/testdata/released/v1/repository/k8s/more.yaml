{apiVersion: v1, kind: ConfigMap, metadata: {name: tuned}, data: {size: small, mode: new}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: left-out}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: new}}
---
{apiVersion: v1, kind: Secret, metadata: {name: login}, stringData: {password: example}}
---
{apiVersion: v1, kind: Service, metadata: {name: web}, spec: {ports: [{port: 80000}]}}
---
{apiVersion: v1, kind: ServiceAccount, metadata: {name: unreadable}}
