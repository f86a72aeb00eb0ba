heat_template_version: 2021-04-16

description: >
  A server with a volume that is encrypted, watched by path, and guarded
  against ransomware.

parameters:
  image:
    type: string
    description: A cloud image that runs its user data, as cloud-init does.
    constraints:
      - custom_constraint: glance.image
  flavor:
    type: string
    constraints:
      - custom_constraint: nova.flavor
  network:
    type: string
    constraints:
      - custom_constraint: neutron.network
  key_name:
    type: string
    description: The key pair to log in with.
    default: ''
  security_groups:
    type: comma_delimited_list
    default: [default]
  volume_type:
    type: string
    description: A chainable type. Ask your operator which those are.
    default: chainable
    immutable: true
    constraints:
      - custom_constraint: cinder.vtype
  volume_size:
    type: number
    description: In GiB. It can grow; then run resize2fs in the server.
    default: 10
    constraints:
      - range: {min: 1}
  volume_deletion_policy:
    type: string
    description: >-
      What becomes of the data when the stack is deleted. Retain keeps the
      volume, and Snapshot a backup of it. Both keep its key.
    default: Delete
    constraints:
      - allowed_values: [Delete, Retain, Snapshot]
  mount_point:
    type: string
    default: /srv
    immutable: true
    constraints:
      - allowed_pattern: (/[A-Za-z0-9._-]+)+
        description: An absolute path of letters, digits and ._-
  watch:
    type: comma_delimited_list
    description: >-
      Every access to these paths is an event. They start at the root of the
      volume, not of the server.
    default: [/**]
  alert:
    type: comma_delimited_list
    description: A change of these paths raises an alert.
    default: []
  ransomware:
    type: string
    description: >-
      What is done about ransomware. With snapshot or hold, there is also a
      snapshot every hour to return to.
    default: snapshot
    constraints:
      - allowed_values: ['off', alert, snapshot, hold]

resources:
  chain:
    type: OS::StorM::Chain
    properties:
      services:
        - name: monitor
          options:
            watch: {get_param: watch}
            alert: {get_param: alert}
            rules: {get_file: server.rules}
            ransomware: {get_param: ransomware}
        - name: encrypt
      # The key goes with the stack, unless the volume or a backup stays.
      prune_keys: true

  volume:
    type: OS::Cinder::Volume
    deletion_policy: {get_param: volume_deletion_policy}
    properties:
      volume_type: {get_param: volume_type}
      size: {get_param: volume_size}

  binding:
    type: OS::StorM::Binding
    properties:
      chain: {get_resource: chain}
      volume: {get_resource: volume}

  attachment:
    type: OS::Cinder::VolumeAttachment
    properties:
      instance_uuid: {get_resource: server}
      volume_id: {get_resource: volume}

  server:
    type: OS::Nova::Server
    properties:
      image: {get_param: image}
      flavor: {get_param: flavor}
      key_name: {get_param: key_name}
      networks:
        - network: {get_param: network}
      security_groups: {get_param: security_groups}
      config_drive: true
      user_data_format: RAW
      user_data:
        str_replace:
          template: |
            #!/bin/sh
            FUNCTIONS
            mount_volume VOLUME_ID MOUNT_POINT
          params:
            FUNCTIONS: {get_file: mount-volume.sh}
            VOLUME_ID: {get_resource: volume}
            MOUNT_POINT: {get_param: mount_point}

outputs:
  address:
    description: The server's address.
    value: {get_attr: [server, networks, {get_param: network}, 0]}
  chain:
    description: For "openstack storm event list --chain".
    value: {get_attr: [chain, name]}
  volume_id:
    description: For "openstack storm binding recovery-kit".
    value: {get_resource: volume}
  coverage:
    description: How much of the volume's files the monitor sees.
    value: {get_attr: [binding, coverage]}
