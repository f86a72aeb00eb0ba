defaults:
  request_headers:
    x-auth-token: member
    content-type: application/json
    openstack-api-version: storage-middlebox 1.1

tests:
- name: an import needs a chain
  POST: /v1/conversions
  data: {conversion: {direction: import, volume: old}}
  status: 400

- name: and a detached volume
  POST: /v1/conversions
  data:
    conversion:
      {direction: import, chain_id: "$ENVIRON['CHAIN']", volume: in-use}
  status: 409
  response_json_paths:
    $.errors[0].code: storm.volume.attached

- name: that is in no chain
  POST: /v1/conversions
  data:
    conversion:
      {direction: import, chain_id: "$ENVIRON['CHAIN']", volume: idle}
  status: 409
  response_json_paths:
    $.errors[0].code: storm.volume.bound

- name: import
  POST: /v1/conversions
  data: &import
    conversion: {direction: import, chain_id: "$ENVIRON['CHAIN']", volume: old}
  status: 202
  response_json_paths:
    $.conversion.volume_name: old-imported
    $.conversion.plain_volume_id: old-id
    $.conversion.phase: preparing

- name: one at a time
  POST: /v1/conversions
  data: *import
  status: 409
  response_json_paths:
    $.errors[0].code: storm.volume.converting

- name: the source joins no chain meanwhile
  POST: /v1/bindings
  data: {binding: {chain_id: "$ENVIRON['SPARE']", volume: old}}
  status: 409

- name: Cinder knows the source
  GET: /v1/volumes/old-id/admission?project_id=ours
  request_headers: {x-auth-token: cinder}
  response_json_paths:
    $.admission.conversion_id: $HISTORY['import'].$RESPONSE['$.conversion.id']

- name: and the new volume
  GET: /v1/volumes/old-imported-id/admission?project_id=ours
  request_headers: {x-auth-token: cinder}
  response_json_paths:
    $.admission.converting: true

- name: stop it
  DELETE: /v1/conversions/$HISTORY['import'].$RESPONSE['$.conversion.id']
  status: 202

- name: the half-filled binding goes too
  GET: /v1/bindings/$RESPONSE['$.conversion.binding_id']
  response_json_paths:
    $.binding.deleting: true

- name: an export needs a bound volume
  POST: /v1/conversions
  data: {conversion: {direction: export, volume: other}}
  status: 404
  response_json_paths:
    $.errors[0].code: storm.volume.not_bound

- name: export
  POST: /v1/conversions
  data: {conversion: {direction: export, volume: idle, name: clear}}
  status: 202
  response_json_paths:
    $.conversion.binding_id: $ENVIRON['IDLE']
    $.conversion.plain_volume_name: clear

- name: stop that
  DELETE: /v1/conversions/$RESPONSE['$.conversion.id']
  status: 202

- name: its source stays in the chain
  GET: /v1/bindings/$ENVIRON['IDLE']
  response_json_paths:
    $.binding.deleting: false

- name: list by binding
  GET: /v1/conversions?binding_id=$ENVIRON['IDLE']
  response_json_paths:
    $.conversions.`len`: 1
