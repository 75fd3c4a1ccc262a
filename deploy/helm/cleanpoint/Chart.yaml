apiVersion: v2
name: cleanpoint
description: Watches compacted Kafka topics, and serves Prometheus metrics and a status page.
version: 0.2.0
appVersion: 0.2.0
# Each pod takes its shard from the label apps.kubernetes.io/pod-index, which is new in 1.28.
kubeVersion: ">=1.28.0-0"
