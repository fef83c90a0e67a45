# An example: critical alerts to PagerDuty and Slack, the rest to Slack. Put it in place of the
# empty receivers in alertmanager.yml. In Compose, ../compose.receivers.yml supplies the two files.
receivers:
  - name: page
    pagerduty_configs:
      - routing_key_file: /run/secrets/pagerduty_key  # Of an Events API v2 integration.
        description: '{{ template "fleetpulse.pagerduty.description" . }}'
        severity: '{{ .CommonLabels.severity }}'
        class: '{{ .CommonLabels.alertname }}'
        client: fleetpulse
        client_url: '{{ template "fleetpulse.page_url" . }}'
        links:
          - {text: Runbook, href: '{{ .CommonAnnotations.runbook_url }}'}
          - {text: Page, href: '{{ template "fleetpulse.page_url" . }}'}
        details:
          firing: '{{ template "fleetpulse.pagerduty.list" .Alerts.Firing }}'
          resolved: '{{ template "fleetpulse.pagerduty.list" .Alerts.Resolved }}'
          next_step: '{{ .CommonAnnotations.next_step }}'
    slack_configs:
      - &slack
        api_url_file: /run/secrets/slack_url  # An incoming webhook, which names the channel.
        send_resolved: true
        link_names: false
        title: '{{ template "fleetpulse.slack.title" . }}'
        title_link: '{{ template "fleetpulse.page_url" . }}'
        fallback: '{{ template "fleetpulse.slack.title" . }}'
        color: '{{ template "fleetpulse.slack.color" . }}'
        text: '{{ template "fleetpulse.slack.text" . }}'
  - name: ticket
    slack_configs: [*slack]
