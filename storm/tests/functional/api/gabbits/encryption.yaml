defaults:
  request_headers:
    x-auth-token: member
    content-type: application/json
    openstack-api-version: storage-middlebox 1.1

tests:
- name: not to the passphrase that it has
  POST: /v1/bindings/$ENVIRON['ATTACHED']/rotate
  data: {rotate: {passphrase: a2V5}}
  status: 400
  response_strings: [has that passphrase already]

- name: nor to an empty one
  POST: /v1/bindings/$ENVIRON['ATTACHED']/rotate
  data: {rotate: {passphrase: ""}}
  status: 400

- name: rotate while attached
  POST: /v1/bindings/$ENVIRON['ATTACHED']/rotate
  data: {rotate: {passphrase: bmV3}}
  status: 202
  response_json_paths:
    $.binding.rotation: adding
    $.binding.provisioning_status: ACTIVE

- name: the kit names both keys
  GET: /v1/bindings/$ENVIRON['ATTACHED']/recovery-kit
  response_json_paths:
    $.recovery_kit.key_ref: $RESPONSE['$.binding.key_ref']
    $.recovery_kit.other_key_ref: $RESPONSE['$.binding.other_key_ref']
    $.recovery_kit.volume.name: attached
    $.recovery_kit.services[0].name: encrypt

- name: one rotation at a time
  POST: /v1/bindings/$ENVIRON['ATTACHED']/rotate
  data: {rotate: {}}
  status: 409
  response_json_paths:
    $.errors[0].code: storm.not_ready

- name: a volume in a chain that does not encrypt
  POST: /v1/bindings
  data: {binding: {chain_id: "$ENVIRON['SPARE']", volume: fresh}}
  status: 202

- name: has no key to change
  POST: /v1/bindings/$RESPONSE['$.binding.id']/rotate
  data: {rotate: {}}
  status: 400
