heat_template_version: 2021-04-16

description: >
  A server for backups or images. Its volume stores equal blocks once, encrypts
  them, and scatters them over several volumes, of which some may be lost.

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
    description: In GiB, of each member. It can grow.
    default: 10
    constraints:
      - range: {min: 1}
  volume_deletion_policy:
    type: string
    description: >-
      What becomes of the data when the stack is deleted. Retain keeps the
      volume, its members and its key.
    default: Delete
    constraints:
      - allowed_values: [Delete, Retain]
  mount_point:
    type: string
    default: /srv
    immutable: true
    constraints:
      - allowed_pattern: (/[A-Za-z0-9._-]+)+
        description: An absolute path of letters, digits and ._-
  members:
    type: number
    description: >-
      The volumes that hold the data, the stack's own included. It can rise and
      fall, and must be more than twice the parity.
    default: 4
  parity:
    type: number
    description: How many of them may be lost.
    default: 1
    immutable: true
  size:
    type: string
    description: >-
      What the server sees, such as 100G. Equal blocks take no room, so it may
      be more than the members hold. It can grow; then run resize2fs in the
      server.
    default: 100G

resources:
  chain:
    type: OS::StorM::Chain
    properties:
      services:
        - name: dedup
          options:
            size: {get_param: size}
        - name: encrypt
          options:
            # So that disperse learns which blocks dedup has freed.
            discard: true
        - name: disperse
          options:
            members: {get_param: members}
            parity: {get_param: parity}
      # The key goes with the stack, unless the volume stays.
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
  volume_id:
    description: For "openstack storm snapshot create".
    value: {get_resource: volume}
  store:
    description: Its health, its room, and the bytes that dedup has saved.
    value: {get_attr: [binding, store]}
