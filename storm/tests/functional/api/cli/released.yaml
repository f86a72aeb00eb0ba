# The options and the columns that scripts may rely on. Only add to this.
binding choose:
  options: --wait --wait-timeout --force
binding copy list:
  options: --witnesses
  columns: volume_id volume_name role backend state progress partial stage
    status_reason
binding copy rebuild:
  options: --wait --wait-timeout
binding copy replace:
  options: --wait --wait-timeout
binding export:
  options: --name --type --wait --wait-timeout
binding import:
  options: --name --type --wait --wait-timeout
binding insight:
  options: --plot
binding leakage:
  options: --captured --plot --wait-timeout
  columns: captured blocks files model_files bytes model_bytes
binding list:
  options: --all-projects --chain --volume --clones-of
  columns: id chain_id volume_id volume_name size provisioning_status
    operating_status
binding member list:
  columns: volume_id volume_name role backend state stage status_reason
binding member rebuild:
  options: --wait --wait-timeout
binding member replace:
  options: --wait --wait-timeout
binding recovery-kit: {}
binding rotate:
  options: --key-file --wait --wait-timeout
binding show:
  options: --wait --wait-timeout
binding verify:
  options: --wait-timeout
  columns: offset length copies
chain add volume:
  options: --adopt --key-file --force --wait --wait-timeout
chain create:
  options: --description --mode --service --wait --wait-timeout
chain delete:
  options: --wait --wait-timeout
chain list:
  options: --all-projects
  columns: id name services mode provisioning_status operating_status
chain remove volume:
  options: --keep-data --destroy-data --abandon-data --wait --wait-timeout
    --yes
chain set:
  options: --name --description --mode --service --no-service --wait
    --wait-timeout
chain show: {}
conversion delete:
  options: --wait --wait-timeout
conversion list:
  options: --all-projects --chain
  columns: id direction volume_name plain_volume_name phase bytes_done
    bytes_total provisioning_status
conversion show:
  options: --wait --wait-timeout
event list:
  options: --all-projects --chain --volume --binding --service --type
    --severity --min-severity --path --rule --since --until --limit --follow
  columns: id time volume_id service type severity path details
event show: {}
incident dismiss:
  options: --wait --wait-timeout
incident file list:
  options: --limit
  columns: path how new_path held filesystem
incident list:
  options: --all-projects --chain --volume --state
  columns: id volume_name state held damaged started_at clean_snapshot_at
incident release:
  options: --wait --wait-timeout
incident restore:
  options: --snapshot --name --chain --wait --wait-timeout
incident show: {}
key delete: {}
key list:
  options: --all-projects --volume
  columns: id volume_id key_ref spent needed needed_by
key prune:
  options: --volume --dry-run
middlebox list:
  options: --all-projects --chain
  columns: id chain_id position provisioning_status operating_status services
    standby
middlebox log show:
  options: --volume --lines
middlebox show: {}
project set:
  options: --default-chain --no-default-chain --require-binding
    --no-require-binding
project show: {}
quota set:
  options: --chains --bindings --extra-boxes --service-types --snapshots
    --webhooks
quota show:
  columns: resource limit used
quota unset: {}
rule check: {}
rule learn:
  options: --volume --binding --events --since --until --path --reads
rule set:
  options: --wait --wait-timeout
rule show: {}
rule unset:
  options: --wait --wait-timeout
service type create:
  options: --plugin --image --description --wait --wait-timeout
service type delete: {}
service type list:
  options: --all-projects
  columns: name available description plugin
service type show: {}
snapshot clone:
  options: --volume --name --type --key-file --wait --wait-timeout
snapshot create:
  options: --name --wait --wait-timeout
snapshot delete: {}
snapshot list:
  options: --all-projects --chain --volume --name --kind --tree
  columns: id volume_name created_at state clean coverage incident_id
    status_reason
snapshot restore:
  options: --name --chain --wait --wait-timeout
snapshot rollback:
  options: --volume --yes --wait --wait-timeout
splice list:
  options: --all-projects --chain --volume
  columns: id chain_id volume_id host portal provisioning_status
splice show: {}
webhook create:
  options: --chain --volume --binding --service --type --severity
    --min-severity --path --rule
webhook delete: {}
webhook list:
  options: --all-projects
  columns: id name url status status_reason delivered_at
webhook set:
  options: --name --url --new-secret
webhook show: {}
