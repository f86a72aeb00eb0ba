defaults:
  request_headers:
    x-auth-token: member
    content-type: application/json

tests:
- name: create
  POST: /v1/chains
  data:
    chain:
      name: new
      services: [{name: encrypt, options: {sector-size: '4096'}}]
  status: 202
  response_json_paths:
    $.chain.project_id: ours
    $.chain.mode: active
    $.chain.provisioning_status: CREATING
    $.chain.services: [{name: encrypt, options: {sector-size: ['4096']}}]

- name: names are unique in a project
  POST: /v1/chains
  data: {chain: {name: new}}
  status: 409
  response_json_paths:
    $.errors[0].code: storm.duplicate

- name: but not between projects
  POST: /v1/chains
  request_headers: {x-auth-token: stranger}
  data: {chain: {name: new}}
  status: 202

- name: a name is one line
  POST: /v1/chains
  data: {chain: {name: "line\n"}}
  status: 400
  response_strings: ['chain.name: must be 1 to 255 printable']

- name: no option may name a file
  POST: /v1/chains
  data:
    chain:
      name: local
      services: [{name: encrypt, options: {key-file: /etc/key}}]
  status: 400
  response_json_paths:
    $.errors[0].code: storm.service.invalid

- name: order is checked
  POST: /v1/chains
  data: {chain: {name: blind, services: [{name: encrypt}, {name: monitor}]}}
  status: 400
  response_json_paths:
    $.errors[0].code: storm.service.order

- name: a mode that does not run
  POST: /v1/chains
  data: {chain: {name: quiet, mode: passive}}
  status: 400
  response_json_paths:
    $.errors[0].code: storm.unsupported

- name: a rename leaves the status alone
  PATCH: /v1/chains/$ENVIRON['CHAIN']
  data: {chain: {name: safe, generation: 1}}
  status: 202
  response_json_paths:
    $.chain.name: safe
    $.chain.generation: 2
    $.chain.provisioning_status: ACTIVE

- name: a stale generation
  PATCH: $LAST_URL
  data: {chain: {name: late, generation: 1}}
  status: 409
  response_json_paths:
    $.errors[0].code: storm.stale_generation

- name: a rename to a name in use
  PATCH: $LAST_URL
  data: {chain: {name: spare}}
  status: 409
  response_strings: [already has a chain named]

- name: encryption cannot be taken from under a volume
  PATCH: $LAST_URL
  data: {chain: {services: []}}
  status: 409
  response_json_paths:
    $.errors[0].code: storm.chain.in_use

- name: the same services are no change
  PATCH: $LAST_URL
  data: {chain: {services: [{name: encrypt}]}}
  status: 202

- name: a chain with bindings stays
  DELETE: $LAST_URL
  status: 409
  response_strings: [carries 2 volumes]

- name: an empty chain takes new services
  PATCH: /v1/chains/$ENVIRON['SPARE']
  data: {chain: {services: [{name: encrypt}]}}
  status: 202
  response_json_paths:
    $.chain.provisioning_status: UPDATING

- name: and can be deleted while updating
  DELETE: $LAST_URL
  status: 202
  response_json_paths:
    $.chain.provisioning_status: DELETING

- name: and deleted again
  DELETE: $LAST_URL
  status: 202

- name: but not changed
  PATCH: $LAST_URL
  data: {chain: {name: back}}
  status: 409
  response_json_paths:
    $.errors[0].code: storm.being_deleted

- name: nor given a volume
  POST: /v1/bindings
  data: {binding: {chain_id: "$ENVIRON['SPARE']", volume: fresh}}
  status: 409
  response_json_paths:
    $.errors[0].code: storm.being_deleted
