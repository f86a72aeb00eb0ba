defaults:
  request_headers:
    x-auth-token: member
    content-type: application/json

tests:
- name: versions need no token
  GET: /
  request_headers: {x-auth-token: ''}
  response_json_paths:
    $.versions[0].min_version: '1.0'
    $.versions[0].links[0].href: $SCHEME://$NETLOC/v1

- name: nor does the version itself
  GET: /v1/
  request_headers: {x-auth-token: ''}
  response_json_paths:
    $.version.id: v1.0

- name: everything else does
  GET: /v1/chains
  request_headers: {x-auth-token: wrong}
  status: 401
  response_headers:
    www-authenticate: /^Keystone uri=/
  response_json_paths:
    $.errors[0].code: storm.unauthorized

- name: the oldest version is the default
  GET: /v1/chains
  response_headers:
    openstack-api-version: storage-middlebox 1.0
    vary: OpenStack-API-Version

- name: latest is understood
  GET: /v1/chains
  request_headers:
    openstack-api-version: compute 2.90, storage-middlebox latest
  response_headers:
    openstack-api-version: /^storage-middlebox 1\.\d+$/

- name: a version from the future
  GET: /v1/chains
  request_headers: {openstack-api-version: storage-middlebox 1.999}
  status: 406
  response_json_paths:
    $.errors[0].code: storm.unknown_version

- name: a version that is not one
  GET: /v1/chains
  request_headers: {openstack-api-version: storage-middlebox one}
  status: 400

- name: the error format
  GET: /v1/nothing
  status: 404
  response_headers:
    content-type: application/json
    x-openstack-request-id: /^req-/
  response_json_paths:
    $.errors[0].status: 404
    $.errors[0].code: storm.not_found
    $.errors[0].title: Not Found
    $.errors[0].detail: the API has no such URL
    $.errors[0].request_id: /^req-/

- name: a wrong method
  PUT: /v1/chains
  status: 405
  response_headers: {allow: 'GET, POST'}

- name: a wrong media type
  POST: /v1/chains
  request_headers: {content-type: text/plain}
  data: vault
  status: 415

- name: a misspelt filter is not ignored
  GET: /v1/bindings?volume=idle
  status: 400
  response_strings: ["'volume' was unexpected"]

- name: nor is a repeated one
  GET: /v1/chains?name=a&name=b
  status: 400

- name: first page
  GET: /v1/chains?limit=1
  response_json_paths:
    $.chains.`len`: 1
    $.chains[0].name: vault
    $.links[0].rel: next

- name: last page
  GET: $RESPONSE['$.links[0].href']
  response_json_paths:
    $.chains[0].name: spare
    $.links: []

- name: newest first
  GET: /v1/chains?sort_dir=desc
  response_json_paths:
    $.chains[*].name: [spare, vault]

- name: a marker that was made up
  GET: /v1/chains?marker=vault
  status: 400
