defaults:
  request_headers:
    x-auth-token: member
    content-type: application/json
    openstack-api-version: storage-middlebox 1.4

tests:
- name: a volume that is not replicated has no members
  GET: /v1/bindings/$ENVIRON['IDLE']/replication
  response_json_paths:
    $.replication: null

- name: that needs version 1.4
  GET: $LAST_URL
  request_headers:
    openstack-api-version: storage-middlebox 1.3
  status: 404
  response_json_paths:
    $.errors[0].detail: /storage-middlebox 1\.4/

- name: nor has it been verified
  GET: /v1/bindings/$ENVIRON['IDLE']/verification
  response_json_paths:
    $.verification: null

- name: nor can it be
  POST: $LAST_URL
  status: 400
  response_json_paths:
    $.errors[0].detail: /chain 'vault' does not replicate/

- name: its chain begins to replicate
  PATCH: /v1/chains/$ENVIRON['CHAIN']
  data:
    chain:
      services:
      - name: encrypt
      - name: replicate
        options: {copies: '3'}
  status: 202

- name: the conductor has yet to make the copies
  POST: /v1/bindings/$ENVIRON['IDLE']/verification
  status: 409
  response_json_paths:
    $.errors[0].code: storm.not_ready

- name: there are at most three copies
  POST: /v1/chains
  data:
    chain:
      name: many
      services:
      - name: replicate
        options: {copies: '4'}
  status: 400
  response_json_paths:
    $.errors[0].code: storm.service.invalid
