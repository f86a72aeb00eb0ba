defaults:
  request_headers:
    x-auth-token: reader
    content-type: application/json

tests:
- name: events by type
  GET: /v1/events?type=login&chain_id=$ENVIRON['CHAIN']
  response_json_paths:
    $.events.`len`: 1
    $.events[0].sequence: 1
    $.events[0].time: /^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{6}Z$/

- name: a tenant does not see where a box runs
  GET: /v1/middleboxes/$ENVIRON['MIDDLEBOX']
  response_json_paths:
    $.middlebox.compute_id: null

- name: an admin does
  GET: $LAST_URL
  request_headers: {x-auth-token: admin}
  response_json_paths:
    $.middlebox.compute_id: vm

- name: nor can a tenant filter by a hidden field
  GET: /v1/splices?host=compute-1
  status: 403

- name: the services that run
  GET: /v1/service-types
  response_json_paths:
    $.service_types[?available = true].name: [encrypt, monitor, replicate, cache, dedup, disperse, insight]

- name: and their options
  GET: /v1/service-types/encrypt
  response_json_paths:
    $.service_type.options[*].name: [sector-size, discard]

- name: an unknown service
  GET: /v1/service-types/zip
  status: 404
