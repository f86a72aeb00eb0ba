defaults:
  request_headers:
    x-auth-token: member
    content-type: application/json
    openstack-api-version: storage-middlebox 1.1

tests:
- name: not in version 1.0
  GET: /v1/projects/current/settings
  request_headers: {openstack-api-version: storage-middlebox 1.0}
  status: 404
  response_strings: [storage-middlebox 1.1]

- name: the defaults
  GET: /v1/projects/current/settings
  response_json_paths:
    $.settings: {default_chain_id: null, require_binding: false}

- name: choose a default chain
  PATCH: /v1/projects/ours/settings
  data: {settings: {default_chain_id: "$ENVIRON['SPARE']"}}

- name: one setting leaves the other alone
  PATCH: /v1/projects/current/settings
  data: {settings: {require_binding: true}}
  response_json_paths:
    $.settings.default_chain_id: $ENVIRON['SPARE']
    $.settings.require_binding: true

- name: another project cannot make that chain its default
  PATCH: /v1/projects/current/settings
  request_headers: {x-auth-token: stranger}
  data: {settings: {default_chain_id: "$ENVIRON['SPARE']"}}
  status: 404

- name: nor can an admin do it for them
  PATCH: /v1/projects/theirs/settings
  request_headers: {x-auth-token: admin}
  data: {settings: {default_chain_id: "$ENVIRON['SPARE']"}}
  status: 404

- name: the default chain stays
  DELETE: /v1/chains/$ENVIRON['SPARE']
  status: 409
  response_json_paths:
    $.errors[0].code: storm.chain.in_use
    $.errors[0].detail: /default/

- name: until the project has another, or none
  PATCH: /v1/projects/current/settings
  data: {settings: {default_chain_id: null}}

- name: then it can go
  DELETE: /v1/chains/$ENVIRON['SPARE']
  status: 202

- name: and cannot become the default again
  PATCH: /v1/projects/current/settings
  data: {settings: {default_chain_id: "$ENVIRON['SPARE']"}}
  status: 409

- name: a project's id is bounded
  PUT: /v1/projects/a%00b/quotas
  request_headers: {x-auth-token: admin}
  data: {quotas: {chains: 1}}
  status: 400

- name: limits and usage
  GET: /v1/projects/current/quotas
  response_json_paths:
    $.quotas.chains: {limit: 10, used: 2}
    $.quotas.bindings: {limit: 100, used: 2}

- name: a limit is a number
  PUT: /v1/projects/ours/quotas
  request_headers: {x-auth-token: admin}
  data: {quotas: {chains: -2}}
  status: 400

- name: a limit may be below the usage
  PUT: /v1/projects/ours/quotas
  request_headers: {x-auth-token: admin}
  data: {quotas: {chains: 0, bindings: 2}}
  response_json_paths:
    $.quotas.chains: {limit: 0, used: 2}

- name: no further chain
  POST: /v1/chains
  data: {chain: {name: third}}
  status: 409
  response_json_paths:
    $.errors[0].code: storm.limit_reached
    $.errors[0].detail: /quota of chains/

- name: no further binding
  POST: /v1/bindings
  data: {binding: {chain_id: "$ENVIRON['CHAIN']", volume: fresh}}
  status: 409
  response_strings: [quota of bindings]

- name: nor by import
  POST: /v1/conversions
  data:
    conversion: {direction: import, chain_id: "$ENVIRON['CHAIN']", volume: old}
  status: 409
  response_strings: [quota of bindings]

- name: nor by cloning
  POST: /v1/copies
  request_headers: {x-auth-token: cinder}
  data: {copy: {volume_id: c, project_id: ours, source_volume_id: idle-id}}
  status: 409
  response_strings: [quota of bindings]

- name: another project is not held back
  POST: /v1/chains
  request_headers: {x-auth-token: stranger}
  data: {chain: {name: first}}
  status: 202

- name: back to the defaults
  DELETE: /v1/projects/ours/quotas
  request_headers: {x-auth-token: admin}
  status: 204

- name: a chain fits again
  POST: /v1/chains
  data: {chain: {name: third}}
  status: 202

- name: the settings are untouched
  GET: /v1/projects/current/settings
  response_json_paths:
    $.settings.require_binding: true
