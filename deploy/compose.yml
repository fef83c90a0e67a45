# The whole stack on one machine. docs/deployment.md says how to make the three secrets in .env.
name: fleetpulse

x-service: &service
  restart: unless-stopped
  security_opt: ["no-new-privileges:true"]
  logging:
    driver: local  # The default driver never rotates.

x-fleetpulse: &fleetpulse
  <<: *service
  build:
    context: ..
    dockerfile: deploy/Dockerfile
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]

x-worker: &worker
  <<: *fleetpulse
  stop_grace_period: 60s  # To write a checkpoint and hand the partitions on.
  depends_on: [kafka, redis]  # A worker waits for either by itself.
  networks:
    default:
      aliases: [worker]  # Prometheus finds every worker under this name.

x-settings: &settings
  FLEETPULSE_BROKER: kafka:19092
  FLEETPULSE_REDIS: redis://:${REDIS_PASSWORD:?set it in deploy/.env}@redis:6379/0
  FLEETPULSE_TOKEN: ${FLEETPULSE_TOKEN:?set it in deploy/.env}
  FLEETPULSE_PAGE_URL: &page ${FLEETPULSE_PAGE_URL:-http://127.0.0.1:6066/}

services:
  kafka:
    <<: *service
    image: apache/kafka:4.2.0
    environment:
      KAFKA_NODE_ID: "1"
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: HOST://:9092,INTERNAL://:19092,CONTROLLER://localhost:9093
      KAFKA_ADVERTISED_LISTENERS: HOST://127.0.0.1:9092,INTERNAL://kafka:19092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: HOST:PLAINTEXT,INTERNAL:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_INTER_BROKER_LISTENER_NAME: INTERNAL
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
      # By default these need three brokers, and no group or transaction could start.
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: "1"
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: "1"
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: "1"
    ports: ["127.0.0.1:9092:9092"]
    volumes: ["kafka:/var/lib/kafka/data"]
    stop_grace_period: 60s

  worker-1:
    <<: *worker
    environment:
      <<: *settings
      FLEETPULSE_WORKER_ID: worker-1
      FLEETPULSE_DATA_DIR: /var/lib/fleetpulse
      FLEETPULSE_GRPC_PORT: "4317"
    ports: ["127.0.0.1:6066:6066", "127.0.0.1:4317:4317"]
    volumes: ["worker-1:/var/lib/fleetpulse"]  # The history's index, which Kafka can fill again.

  worker-2:
    <<: *worker
    environment:
      <<: *settings
      FLEETPULSE_WORKER_ID: worker-2
      FLEETPULSE_DATA_DIR: /var/lib/fleetpulse
    ports: ["127.0.0.1:6067:6066"]
    volumes: ["worker-2:/var/lib/fleetpulse"]

  # Optional: put FLEETPULSE_NOTIFY_URLS and COMPOSE_PROFILES=notify in .env.
  notifier:
    <<: *fleetpulse
    profiles: [notify]
    command: [notify]
    environment:
      <<: *settings
      FLEETPULSE_NOTIFY_URLS: ${FLEETPULSE_NOTIFY_URLS:-}
    healthcheck:
      disable: true  # The image's check asks a worker's port, and this listens on none.
    depends_on: [kafka]

  redis:
    <<: *service
    image: redis:7.4.11-alpine
    # Nothing is saved: the workers fill an empty Redis again.
    command: [redis-server, --save, "", --requirepass, "${REDIS_PASSWORD:?set it in deploy/.env}"]
    ports: ["127.0.0.1:6379:6379"]

  prometheus:
    <<: *service
    image: prom/prometheus:v2.53.4
    command:
      - --config.file=/etc/prometheus/prometheus.yml
      - --storage.tsdb.path=/prometheus
      - --storage.tsdb.retention.time=35d
      # For the links in notifications. The runbooks are served at /user/runbooks.html.
      - --web.external-url=http://127.0.0.1:9090
      - --web.user-assets=/etc/prometheus/assets
      - --enable-feature=expand-external-labels
    environment:
      FLEETPULSE_PAGE_URL: *page
      RUNBOOK_URL: ${RUNBOOK_URL:-}
    secrets: [fleetpulse_token]
    ports: ["127.0.0.1:9090:9090"]
    volumes: ["./prometheus:/etc/prometheus:ro", "prometheus:/prometheus"]

  alertmanager:
    <<: *service
    image: prom/alertmanager:v0.27.0
    command:
      - --config.file=/etc/alertmanager/alertmanager.yml
      - --storage.path=/alertmanager
      - --web.external-url=http://127.0.0.1:9093
    ports: ["127.0.0.1:9093:9093"]
    volumes: ["./alertmanager:/etc/alertmanager:ro", "alertmanager:/alertmanager"]

  grafana:
    <<: *service
    image: grafana/grafana:11.6.1
    environment:
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_PASSWORD:?set it in deploy/.env}
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/fleet.json
      GF_ANALYTICS_REPORTING_ENABLED: "false"
    ports: ["127.0.0.1:3000:3000"]
    volumes:
      - ./grafana/provisioning:/etc/grafana/provisioning:ro
      - ./grafana/dashboards:/etc/grafana/dashboards:ro
      - grafana:/var/lib/grafana

secrets:
  fleetpulse_token:
    environment: FLEETPULSE_TOKEN

volumes:
  kafka:
  worker-1:
  worker-2:
  prometheus:
  alertmanager:
  grafana:
