defaults:
  request_headers:
    x-auth-token: cinder
    content-type: application/json
    openstack-api-version: storage-middlebox 1.1

tests:
- name: a volume that StorM has never seen
  GET: /v1/volumes/unknown/admission?project_id=ours
  response_json_paths:
    $.admission:
      binding: null
      initiator_name: null
      connected: false
      converting: false
      conversion_id: null
      has_keys: false
      has_earlier_keys: false
      default_chain_id: null
      require_binding: false

- name: the project must be named
  GET: /v1/volumes/unknown/admission
  status: 400

- name: a volume is bound whoever has it now
  GET: /v1/volumes/idle-id/admission?project_id=theirs
  response_json_paths:
    $.admission.binding.id: $ENVIRON['IDLE']
    $.admission.initiator_name: /:storm:[0-9a-f-]{36}$/
    $.admission.connected: true
    $.admission.has_keys: true

- name: a clone is bound before it is written
  POST: /v1/copies
  data: &clone
    copy:
      volume_id: clone-id
      volume_name: null
      project_id: ours
      source_volume_id: idle-id
  status: 202
  response_json_paths:
    $.copy.binding.chain_id: $ENVIRON['CHAIN']
    $.copy.binding.adopt: true
    $.copy.binding.source_volume_id: idle-id

- name: a repeat changes nothing
  POST: /v1/copies
  data: *clone
  status: 202
  response_json_paths:
    $.copy.binding.id: $RESPONSE['$.copy.binding.id']
    $.copy.binding.other_key_ref: $RESPONSE['$.copy.binding.other_key_ref']
    $.copy.binding.reopening: false

- name: its export is recorded
  PUT: /v1/bindings/$RESPONSE['$.copy.binding.id']/export
  data: &export
    export: {host: 192.0.2.7, port: 3260, iqn: "iqn.2030-01.test:c", lun: 1}
  status: 204

- name: so it is connected
  GET: /v1/volumes/clone-id/admission?project_id=ours
  response_json_paths:
    $.admission.connected: true

- name: an export cannot be read
  GET: /v1/bindings/$ENVIRON['IDLE']/export
  status: 405

- name: a target's name cannot change the URL that it goes into
  PUT: /v1/bindings/$ENVIRON['IDLE']/export
  data: {export: {host: 192.0.2.7, port: 3260, iqn: "iqn.a/2", lun: 1}}
  status: 400

- name: a host is an address
  PUT: /v1/bindings/$ENVIRON['IDLE']/export
  data: {export: {host: storage, port: 3260, iqn: "iqn.a", lun: 1}}
  status: 400

- name: a volume has grown
  POST: /v1/bindings/$ENVIRON['ATTACHED']/rescan
  status: 202
  response_json_paths:
    $.binding.rescans: 1
    $.binding.rescanned: 0

- name: a refusal
  POST: /v1/bindings/$ENVIRON['IDLE']/refusals
  data: {refusal: {operation: retype, reason: it is in a chain}}
  status: 204

- name: is shown to the tenant
  GET: /v1/events?type=refused
  request_headers: {x-auth-token: reader}
  response_json_paths:
    $.events[0].service: cinder
    $.events[0].details: {operation: retype, reason: it is in a chain}

- name: a revert lets the volume go
  POST: /v1/copies
  data:
    copy:
      volume_id: idle-id
      project_id: ours
      source_volume_id: idle-id
      source: snapshot
  status: 202
  response_json_paths:
    $.copy.binding.reopening: true

- name: and a late export does not take it back
  PUT: /v1/bindings/$ENVIRON['IDLE']/export
  data: *export
  status: 409

- name: a deleted volume leaves its chain
  DELETE: /v1/bindings/$ENVIRON['IDLE']?disposition=abandon
  status: 202
