global:
  scrape_interval: 5s

scrape_configs:
  - job_name: opserve
    # The service's name has an address for each replica.
    dns_sd_configs:
      - names: [opserve]
        type: A
        port: 9464
        refresh_interval: 5s
