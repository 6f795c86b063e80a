# Scrapes "rackhand metrics --listen 9731" on the same machine.
rule_files: [alerts.yml]

scrape_configs:
  - job_name: rackhand
    scrape_interval: 30s
    static_configs:
      - targets: ["127.0.0.1:9731"]
