global:
  scrape_interval: 5s

# Compose's DNS gives an address for each replica.
scrape_configs:
  - job_name: memcoach-worker
    dns_sd_configs:
      - {names: [worker], type: A, port: 8080, refresh_interval: 5s}
  - job_name: memcoach-gateway
    dns_sd_configs:
      - {names: [gateway], type: A, port: 8080, refresh_interval: 5s}
  - job_name: memcoach-proxy
    dns_sd_configs:
      - {names: [proxy], type: A, port: 8080, refresh_interval: 5s}
