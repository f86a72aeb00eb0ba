defaults:
  request_headers:
    x-auth-token: cinder
    content-type: application/json

tests:
- name: attach
  POST: /v1/splices
  data: {splice: {volume_id: idle-id, host: compute-1}}
  status: 202
  response_json_paths:
    $.splice.project_id: ours
    $.splice.binding_id: $ENVIRON['IDLE']

- name: a repeat gets the same splice
  POST: /v1/splices
  data: {splice: {volume_id: idle-id, host: compute-1}}
  status: 202
  response_json_paths:
    $.splice.id: $RESPONSE['$.splice.id']

- name: no portal yet
  GET: /v1/splices/$RESPONSE['$.splice.id']/connection
  status: 409
  response_json_paths:
    $.errors[0].code: storm.not_ready

- name: a repeat that differs
  POST: /v1/splices
  data:
    splice: {volume_id: idle-id, host: compute-1, initiator_address: 192.0.2.7}
  status: 409

- name: an address is an address
  POST: /v1/splices
  data:
    splice: {volume_id: idle-id, host: compute-3, initiator_address: any}
  status: 400

- name: a second host for live migration
  POST: /v1/splices
  data: {splice: {volume_id: attached-id, host: compute-2}}
  status: 202

- name: the connection
  GET: /v1/splices/$ENVIRON['SPLICE']/connection
  response_headers: {cache-control: no-store}
  response_json_paths:
    $.connection:
      portal: 192.0.2.1:10000
      target_iqn: iqn.2030-01.test:attached
      target_lun: 1
      chap_name: account
      chap_secret: splice-secret

- name: detach
  DELETE: /v1/splices/$ENVIRON['SPLICE']
  status: 202

- name: the other host is left alone
  GET: /v1/splices?all_projects=true&volume_id=attached-id
  response_json_paths:
    $.splices[*].deleting: [true, false]

- name: a splice on its way out is not handed back
  POST: /v1/splices
  data: {splice: {volume_id: attached-id, host: compute-1}}
  status: 409
  response_json_paths:
    $.errors[0].code: storm.being_deleted

- name: an unbound volume has a code of its own
  POST: /v1/splices
  data: {splice: {volume_id: fresh-id, host: compute-1}}
  status: 404
  response_json_paths:
    $.errors[0].code: storm.volume.not_bound

- name: bind it
  POST: /v1/bindings
  request_headers: {x-auth-token: member}
  data: {binding: {chain_id: "$ENVIRON['CHAIN']", volume: fresh}}
  status: 202

- name: and it cannot be attached until it is active
  POST: /v1/splices
  data: {splice: {volume_id: fresh-id, host: compute-1}}
  status: 409
  response_json_paths:
    $.errors[0].code: storm.not_ready
