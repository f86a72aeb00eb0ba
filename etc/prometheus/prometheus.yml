# Scraping StorM on one host, with the ports that storm.conf suggests. The
# alert rules rely on the names of these jobs.
global:
  scrape_interval: 30s
  evaluation_interval: 30s

rule_files:
  - storm.rules.yml

scrape_configs:
  - job_name: storm-exporter
    static_configs:
      - targets: ['127.0.0.1:9798']
  - job_name: storm-conductor
    static_configs:
      - targets: ['127.0.0.1:9799']
  - job_name: storm-api
    static_configs:
      - targets: ['127.0.0.1:9800']
