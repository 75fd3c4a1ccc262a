global:
  scrape_interval: 5s
  evaluation_interval: 5s

rule_files:
  - /etc/cleanpoint/alerts.yml

# One job for each cluster. Names that do not resolve, such as that of a profile that is off, give no target.
scrape_configs:
  - job_name: kafka
    static_configs:
      - targets: [agent:9746]
        # The alerts link to this. A browser outside the stack cannot reach the scraped address.
        labels: { runbook: "http://127.0.0.1:9746/runbook" }
  - job_name: kafka-brokers
    static_configs:
      - targets: [kafka:9404]
  - job_name: redpanda
    dns_sd_configs:
      - names: [agent-redpanda]
        type: A
        port: 9746
