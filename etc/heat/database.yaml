heat_template_version: 2021-04-16

description: >
  A MariaDB server whose data is encrypted, cached, and kept in three copies,
  on different back ends where the cloud has enough.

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
  database:
    type: string
    description: The name of the database, and of its user.
    default: app
    immutable: true
    constraints:
      - allowed_pattern: '[a-z][a-z0-9_]{0,31}'
        description: Up to 32 small letters, digits and underscores
  clients:
    type: string
    description: The addresses that may connect.
    default: 10.0.0.0/8
    constraints:
      - custom_constraint: net_cidr
  cache_size:
    type: string
    description: How much of the middle-box's own disk may cache the volume.
    default: 1G
  rebuild_rate:
    type: string
    description: Bytes a second at which a lost copy is made again.
    default: 64M

resources:
  chain:
    type: OS::StorM::Chain
    properties:
      services:
        - name: insight
          options:
            # InnoDB reads its log only after a crash. Whatever else is here
            # is worth caching, however large.
            class: ['0:/ib_logfile*', '4:/**']
        - name: encrypt
        - name: cache
          options:
            size: {get_param: cache_size}
        - name: replicate
          options:
            copies: 3
            rebuild-rate: {get_param: rebuild_rate}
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

  password:
    type: OS::Heat::RandomString

  firewall:
    type: OS::Neutron::SecurityGroup
    properties:
      rules:
        - protocol: tcp
          port_range_min: 3306
          port_range_max: 3306
          remote_ip_prefix: {get_param: clients}

  server:
    type: OS::Nova::Server
    properties:
      image: {get_param: image}
      flavor: {get_param: flavor}
      key_name: {get_param: key_name}
      networks:
        - network: {get_param: network}
      security_groups:
        list_concat:
          - {get_param: security_groups}
          - [{get_resource: firewall}]
      config_drive: true
      user_data_format: RAW
      user_data:
        str_replace:
          template: |
            #!/bin/sh
            MOUNTING
            INSTALLING
            mount_volume VOLUME_ID /var/lib/mysql
            install_mariadb DATABASE PASSWORD
          params:
            MOUNTING: {get_file: mount-volume.sh}
            INSTALLING: {get_file: install-mariadb.sh}
            VOLUME_ID: {get_resource: volume}
            DATABASE: {get_param: database}
            PASSWORD: {get_attr: [password, value]}

outputs:
  address:
    description: The server's address. MariaDB listens on port 3306.
    value: {get_attr: [server, networks, {get_param: network}, 0]}
  password:
    description: That of the database's user.
    value: {get_attr: [password, value]}
  volume_id:
    description: For "openstack storm binding copy list".
    value: {get_resource: volume}
  replication:
    description: The health of the copies.
    value: {get_attr: [binding, replication, health]}
