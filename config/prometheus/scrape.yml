# Merge into prometheus.yml. The token comes from `filterd password --metrics`.
rule_files:
  - /etc/prometheus/filterd-alerts.yml

scrape_configs:
  - job_name: filterd
    authorization:
      credentials_file: /etc/prometheus/filterd-token
    static_configs:
      - targets: ["127.0.0.1:10080"]
