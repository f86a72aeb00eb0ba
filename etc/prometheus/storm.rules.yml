# Example alerts. "Monitoring" in the manual says what to do about each.
#
# Every exporter tells of the whole cloud, so its metrics go through max().
# Each conductor and API counts its own work, so theirs go through sum().
groups:
  - name: storm-parts
    rules:
      - alert: StormNotWatched
        expr: absent(storm_database_up)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No storm-exporter is being scraped.

      - alert: StormProcessDown
        expr: up{job=~"storm-.+"} == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: '{{ $labels.job }} at {{ $labels.instance }} is down.'

      - alert: StormDatabaseDown
        expr: max(storm_database_up) == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: StorM's database does not answer.

      - alert: StormConductorDown
        expr: max(storm_conductor_up) == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No conductor answers.

      - alert: StormGatewayDown
        expr: max by (host) (storm_gateway_up) == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: The steering agent of {{ $labels.host }} does not answer.

      - alert: StormGatewayFailing
        expr: max by (host) (storm_gateway_failing_chains) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: '{{ $labels.host }} cannot steer {{ $value }} chain(s).'

      - alert: StormChainsUnattended
        expr: max(storm_unattended_chains) > 0 and max(storm_conductor_up) == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The conductors are behind with {{ $value }} chain(s).

      # The short range lets the alert end, and "for" ignores one bad moment.
      - alert: StormStepsFailing
        expr: >
          sum by (step)
          (increase(storm_conductor_steps_total{outcome="failed"}[5m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The conductors' step {{ $labels.step }} keeps failing.

      - alert: StormPassesBroken
        expr: sum(increase(storm_conductor_broken_passes_total[5m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: A conductor keeps meeting unexpected errors.

      # Logs and statistics fail whenever a tenant's own box is silent.
      - alert: StormAPIErrors
        expr: >
          sum(rate(storm_api_requests_total{
            status=~"5..", route!~".*/(log|statistics)"}[5m]))
          / sum(rate(storm_api_requests_total{
            route!~".*/(log|statistics)"}[5m])) > 0.05
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: '{{ $value | humanizePercentage }} of API requests fail.'

      - alert: StormAuthorityExpiring
        expr: min(storm_authority_expiry_timestamp_seconds) - time() < 90 * 86400
        labels: {severity: warning}
        annotations:
          summary: The middle-boxes' authority expires within 90 days.

  - name: storm-volumes
    rules:
      - alert: StormVolumesOffline
        expr: max(storm_attached_volumes{operating_status="OFFLINE"}) > 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: '{{ $value }} attached volume(s) cannot do I/O.'

      - alert: StormVolumesUnknown
        expr: max(storm_attached_volumes{operating_status="UNKNOWN"}) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Nothing is heard of {{ $value }} attached volume(s).

      - alert: StormResourceInError
        expr: >
          max by (kind)
          (storm_oldest_unsettled_seconds{provisioning_status="ERROR"}) > 900
        labels: {severity: warning}
        annotations:
          summary: A {{ $labels.kind }} has been in ERROR for over 15 minutes.

      - alert: StormResourceStuck
        expr: >
          max by (kind, provisioning_status)
          (storm_oldest_unsettled_seconds{provisioning_status!="ERROR"}) > 3600
        labels: {severity: warning}
        annotations:
          summary: >-
            A {{ $labels.kind }} has been {{ $labels.provisioning_status }}
            for over an hour.

      - alert: StormReplicasStopped
        expr: max by (health) (storm_replica_sets{health=~"stalled|unproven"}) > 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: '{{ $value }} replicated volume(s) are {{ $labels.health }}.'

      - alert: StormReplicasDegraded
        expr: max(storm_replica_sets{health="degraded"}) > 0
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: '{{ $value }} replicated volume(s) lack a copy or a witness.'

      - alert: StormStoresStalled
        expr: max(storm_stores{health="stalled"}) > 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: '{{ $value }} store(s) take no writes.'

      - alert: StormStoresDegraded
        expr: max(storm_stores{health="degraded"}) > 0
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: '{{ $value }} store(s) lack a member, room or upkeep.'

      - alert: StormStoresFull
        expr: max(storm_stores_by_room{room="exhausted"}) > 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: Writes fail, or soon will, in {{ $value }} full store(s).

      - alert: StormStoresFilling
        expr: max(storm_stores_by_room{room="low"}) > 0
        for: 1h
        labels: {severity: info}
        annotations:
          summary: '{{ $value }} store(s) are running out of room.'

      - alert: StormWritesHeld
        expr: max(storm_holding_incidents) > 0
        labels: {severity: critical}
        annotations:
          summary: Suspected ransomware has stopped {{ $value }} volume(s).

      - alert: StormIncidentOpen
        expr: max(storm_incidents{state="open"}) > 0
        labels: {severity: warning}
        annotations:
          summary: '{{ $value }} ransomware incident(s) await a decision.'

      - alert: StormWebhooksFailing
        expr: max(storm_failing_webhooks) > 0
        for: 1h
        labels: {severity: info}
        annotations:
          summary: '{{ $value }} webhook(s) cannot be delivered to.'
