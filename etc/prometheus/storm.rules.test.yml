# promtool test rules storm.rules.test.yml
rule_files:
  - storm.rules.yml

tests:
  - name: Without an exporter, only that is said.
    interval: 1m
    input_series:
      - series: up{job="storm-exporter",instance="a"}
        values: 0x70
    alert_rule_test:
      - {eval_time: 4m, alertname: StormNotWatched}
      - eval_time: 6m
        alertname: StormNotWatched
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: No storm-exporter is being scraped.
      - eval_time: 6m
        alertname: StormProcessDown
        exp_alerts:
          - exp_labels: {severity: warning, job: storm-exporter, instance: a}
            exp_annotations:
              summary: storm-exporter at a is down.
      - {eval_time: 6m, alertname: StormDatabaseDown}

  - name: A part is down only if no exporter reaches it.
    interval: 1m
    input_series:
      - series: storm_database_up{instance="a"}
        values: 0x20
      - series: storm_database_up{instance="b"}
        values: 1x9 0x10
      - series: storm_conductor_up{instance="a"}
        values: 0x20
      - series: storm_conductor_up{instance="b"}
        values: 1x9 0x10
      - series: storm_gateway_up{instance="a",host="net1"}
        values: 0x20
      - series: storm_gateway_up{instance="b",host="net1"}
        values: 1x20
      - series: storm_gateway_up{instance="b",host="net2"}
        values: 1x9 0x10
      - series: storm_unattended_chains
        values: 3x20
    alert_rule_test:
      - {eval_time: 11m, alertname: StormDatabaseDown}
      - {eval_time: 11m, alertname: StormConductorDown}
      - {eval_time: 11m, alertname: StormGatewayDown}
      - {eval_time: 15m, alertname: StormNotWatched}
      - eval_time: 15m
        alertname: StormDatabaseDown
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: StorM's database does not answer.
      - eval_time: 15m
        alertname: StormConductorDown
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: No conductor answers.
      - eval_time: 15m
        alertname: StormGatewayDown
        exp_alerts:
          - exp_labels: {severity: critical, host: net2}
            exp_annotations:
              summary: The steering agent of net2 does not answer.
      - {eval_time: 15m, alertname: StormChainsUnattended}

  - name: Two exporters do not count a thing twice.
    interval: 1m
    input_series:
      - series: storm_conductor_up
        values: 1x70
      - series: storm_unattended_chains{instance="a"}
        values: 3x70
      - series: storm_unattended_chains{instance="b"}
        values: 3x70
      - series: storm_gateway_failing_chains{host="net1",instance="a"}
        values: 1x70
      - series: storm_gateway_failing_chains{host="net1",instance="b"}
        values: 1x70
      - series: storm_attached_volumes{operating_status="OFFLINE",instance="a"}
        values: 2x70
      - series: storm_attached_volumes{operating_status="OFFLINE",instance="b"}
        values: 2x70
      - series: storm_replica_sets{health="stalled",instance="a"}
        values: 1x70
      - series: storm_replica_sets{health="stalled",instance="b"}
        values: 1x70
      - series: storm_attached_volumes{operating_status="UNKNOWN"}
        values: 4x70
      - series: storm_replica_sets{health="degraded"}
        values: 5x70
      - series: storm_replica_sets{health="unproven"}
        values: 0x70
      - series: storm_failing_webhooks
        values: 6x70
    alert_rule_test:
      - {eval_time: 1m, alertname: StormVolumesOffline}
      - {eval_time: 59m, alertname: StormReplicasDegraded}
      - eval_time: 11m
        alertname: StormChainsUnattended
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: The conductors are behind with 3 chain(s).
      - eval_time: 11m
        alertname: StormGatewayFailing
        exp_alerts:
          - exp_labels: {severity: warning, host: net1}
            exp_annotations:
              summary: net1 cannot steer 1 chain(s).
      - eval_time: 3m
        alertname: StormVolumesOffline
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: 2 attached volume(s) cannot do I/O.
      - eval_time: 6m
        alertname: StormVolumesUnknown
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: Nothing is heard of 4 attached volume(s).
      - eval_time: 3m
        alertname: StormReplicasStopped
        exp_alerts:
          - exp_labels: {severity: critical, health: stalled}
            exp_annotations:
              summary: 1 replicated volume(s) are stalled.
      - eval_time: 61m
        alertname: StormReplicasDegraded
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: 5 replicated volume(s) lack a copy or a witness.
      - eval_time: 61m
        alertname: StormWebhooksFailing
        exp_alerts:
          - exp_labels: {severity: info}
            exp_annotations:
              summary: 6 webhook(s) cannot be delivered to.

  - name: Stores are told of once, and not for a passing spell.
    interval: 1m
    input_series:
      - series: storm_stores{health="stalled",instance="a"}
        values: 1x70
      - series: storm_stores{health="stalled",instance="b"}
        values: 1x70
      - series: storm_stores{health="degraded"}
        values: 2x70
      - series: storm_stores{health="healthy"}
        values: 9x70
      - series: storm_stores_by_room{room="exhausted"}
        values: 3x70
      - series: storm_stores_by_room{room="low"}
        values: 4x70
    alert_rule_test:
      - {eval_time: 1m, alertname: StormStoresStalled}
      - {eval_time: 1m, alertname: StormStoresFull}
      - {eval_time: 59m, alertname: StormStoresDegraded}
      - {eval_time: 59m, alertname: StormStoresFilling}
      - eval_time: 3m
        alertname: StormStoresStalled
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: 1 store(s) take no writes.
      - eval_time: 3m
        alertname: StormStoresFull
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: Writes fail, or soon will, in 3 full store(s).
      - eval_time: 61m
        alertname: StormStoresDegraded
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: 2 store(s) lack a member, room or upkeep.
      - eval_time: 61m
        alertname: StormStoresFilling
        exp_alerts:
          - exp_labels: {severity: info}
            exp_annotations:
              summary: 4 store(s) are running out of room.

  - name: Incidents are told at once.
    interval: 1m
    input_series:
      - series: storm_holding_incidents
        values: 0 1
      - series: storm_incidents{state="open"}
        values: 0 2
      - series: storm_incidents{state="released"}
        values: 7 7
    alert_rule_test:
      - {eval_time: 0m, alertname: StormWritesHeld}
      - {eval_time: 0m, alertname: StormIncidentOpen}
      - eval_time: 1m
        alertname: StormWritesHeld
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: Suspected ransomware has stopped 1 volume(s).
      - eval_time: 1m
        alertname: StormIncidentOpen
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: 2 ransomware incident(s) await a decision.

  - name: An error is told sooner than a wait.
    interval: 1m
    input_series:
      - series: storm_oldest_unsettled_seconds{kind="chain",provisioning_status="ERROR"}
        values: 0+60x70
      - series: storm_oldest_unsettled_seconds{kind="splice",provisioning_status="DELETING"}
        values: 0+60x70
    alert_rule_test:
      - {eval_time: 15m, alertname: StormResourceInError}
      - {eval_time: 60m, alertname: StormResourceStuck}
      - eval_time: 16m
        alertname: StormResourceInError
        exp_alerts:
          - exp_labels: {severity: warning, kind: chain}
            exp_annotations:
              summary: A chain has been in ERROR for over 15 minutes.
      - eval_time: 61m
        alertname: StormResourceStuck
        exp_alerts:
          - exp_labels: {severity: warning, kind: splice, provisioning_status: DELETING}
            exp_annotations:
              summary: A splice has been DELETING for over an hour.

  - name: Failures must last, though they may move between conductors.
    interval: 1m
    input_series:
      - series: storm_conductor_steps_total{instance="a",step="CreatePort",outcome="failed"}
        values: 0+2x10 20x19
      - series: storm_conductor_steps_total{instance="b",step="CreatePort",outcome="failed"}
        values: 0x10 2+2x19
      - series: storm_conductor_steps_total{instance="a",step="BootBox",outcome="failed"}
        values: 0 5x29
      - series: storm_conductor_steps_total{instance="a",step="BootBox",outcome="done"}
        values: 0+2x30
      - series: storm_conductor_broken_passes_total
        values: 0+1x30
    alert_rule_test:
      - {eval_time: 10m, alertname: StormStepsFailing}
      - eval_time: 20m
        alertname: StormStepsFailing
        exp_alerts:
          - exp_labels: {severity: warning, step: CreatePort}
            exp_annotations:
              summary: The conductors' step CreatePort keeps failing.
      - eval_time: 20m
        alertname: StormPassesBroken
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: A conductor keeps meeting unexpected errors.

  - name: A tenant's silent box is no fault of the API's.
    interval: 1m
    input_series:
      - series: storm_api_requests_total{route="/v1/chains",status="200"}
        values: 0+90x40
      - series: storm_api_requests_total{route="/v1/chains",status="503"}
        values: 0x20 10+10x19
      - series: storm_api_requests_total{route="/v1/bindings/{binding_id}/statistics",status="503"}
        values: 0+60x40
    alert_rule_test:
      - {eval_time: 20m, alertname: StormAPIErrors}
      - eval_time: 40m
        alertname: StormAPIErrors
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: 10% of API requests fail.

  - name: The authority has 90 days and 2 minutes left.
    interval: 1m
    input_series:
      - series: storm_authority_expiry_timestamp_seconds
        values: 7776120x5
    alert_rule_test:
      - {eval_time: 1m, alertname: StormAuthorityExpiring}
      - eval_time: 3m
        alertname: StormAuthorityExpiring
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: The middle-boxes' authority expires within 90 days.
