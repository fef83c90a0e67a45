# The secrets of alertmanager/receivers.yml, from .env. Leave out the one that you do not use.
#   docker compose -f compose.yml -f compose.receivers.yml up --detach
services:
  alertmanager:
    secrets: [slack_url, pagerduty_key]

secrets:
  slack_url:
    environment: SLACK_URL
  pagerduty_key:
    environment: PAGERDUTY_KEY
