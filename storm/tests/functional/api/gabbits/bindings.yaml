defaults:
  request_headers:
    x-auth-token: member
    content-type: application/json

tests:
- name: bind by name
  POST: /v1/bindings
  data: {binding: {chain_id: "$ENVIRON['CHAIN']", volume: fresh}}
  status: 202
  response_json_paths:
    $.binding.volume_id: fresh-id
    $.binding.format_state: untouched

- name: the same volume by id in another chain
  POST: /v1/bindings
  data: {binding: {chain_id: "$ENVIRON['SPARE']", volume: fresh-id}}
  status: 409
  response_json_paths:
    $.errors[0].code: storm.volume.bound

- name: a volume that does not exist
  POST: /v1/bindings
  data: {binding: {chain_id: "$ENVIRON['CHAIN']", volume: missing}}
  status: 404
  response_strings: [there is no volume]

- name: adopting needs a key
  POST: /v1/bindings
  data: {binding: {chain_id: "$ENVIRON['CHAIN']", volume: luks, adopt: true}}
  status: 400
  response_strings: [give its passphrase]

- name: a key is only for adopting
  POST: /v1/bindings
  data:
    binding: {chain_id: "$ENVIRON['CHAIN']", volume: luks, passphrase: a2V5}
  status: 400

- name: an attached volume stays
  DELETE: /v1/bindings/$ENVIRON['ATTACHED']?disposition=keep
  status: 409
  response_json_paths:
    $.errors[0].code: storm.volume.attached

- name: the tenant must say what becomes of the data
  DELETE: /v1/bindings/$ENVIRON['IDLE']
  status: 409
  response_json_paths:
    $.errors[0].code: storm.binding.disposition_required

- name: and say it exactly
  DELETE: /v1/bindings/$ENVIRON['IDLE']?disposition=yes
  status: 400

- name: destroy
  DELETE: /v1/bindings/$ENVIRON['IDLE']?disposition=destroy
  status: 202
  response_json_paths:
    $.binding.provisioning_status: DELETING
    $.binding.disposition: destroy

- name: keeping is the way out of an erase that cannot finish
  DELETE: /v1/bindings/$ENVIRON['IDLE']?disposition=keep
  status: 202

- name: a bare repeat does not forget the choice
  DELETE: /v1/bindings/$ENVIRON['IDLE']
  status: 202
  response_json_paths:
    $.binding.disposition: keep

- name: filter by volume
  GET: /v1/bindings?volume_name=idle
  response_json_paths:
    $.bindings.`len`: 1
    $.bindings[0].deleting: true
