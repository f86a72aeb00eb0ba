# The defaults of storm.policies by which the panels show or hide things.
- name: admin
  check_str: role:admin
  description: The cloud's operator.
  scope_types: null
- name: service
  check_str: role:service
  description: Another service, such as Cinder.
  scope_types: null
- name: project_member
  check_str: role:member and project_id:%(project_id)s
  description: May change a project's resources.
  scope_types: null
- name: project_reader
  check_str: (role:reader or role:member) and project_id:%(project_id)s
  description: May see a project's resources.
  scope_types: null
- name: storm:all_projects
  check_str: rule:admin or rule:service
  description: List the resources of every project.
  scope_types: null
- name: storm:chain:list
  check_str: rule:admin or rule:project_reader
  description: List chains.
  scope_types:
  - project
- name: storm:chain:create
  check_str: rule:admin or rule:project_member
  description: Create a chain.
  scope_types:
  - project
- name: storm:chain:update
  check_str: rule:admin or rule:project_member
  description: Change a chain.
  scope_types:
  - project
- name: storm:chain:delete
  check_str: rule:admin or rule:project_member
  description: Delete a chain.
  scope_types:
  - project
- name: storm:binding:list
  check_str: rule:admin or rule:project_reader or rule:service
  description: List bindings.
  scope_types:
  - project
- name: storm:binding:statistics
  check_str: rule:admin or rule:project_reader
  description: Show a volume's IOPS, throughput and latency.
  scope_types:
  - project
- name: storm:binding:create
  check_str: rule:admin or rule:project_member or rule:service
  description: Add a volume to a chain.
  scope_types:
  - project
- name: storm:binding:delete
  check_str: rule:admin or rule:project_member or rule:service
  description: Remove a volume from its chain.
  scope_types:
  - project
- name: storm:replication:show
  check_str: rule:admin or rule:project_reader
  description: Show a volume's copies and witnesses.
  scope_types:
  - project
- name: storm:replication:rebuild
  check_str: rule:admin or rule:project_member
  description: Have a copy overwritten from a current one.
  scope_types:
  - project
- name: storm:replication:replace
  check_str: rule:admin or rule:project_member
  description: Have a new volume take the place of a copy or a witness.
  scope_types:
  - project
- name: storm:replication:choose
  check_str: rule:admin or rule:project_member
  description: Declare one copy current, and so discard what only others hold.
  scope_types:
  - project
- name: storm:replication:verify
  check_str: rule:admin or rule:project_member
  description: Compare a volume's copies.
  scope_types:
  - project
- name: storm:incident:list
  check_str: rule:admin or rule:project_reader
  description: List incidents.
  scope_types:
  - project
- name: storm:incident:release
  check_str: rule:admin or rule:project_member
  description: Let the writes through that are held for an incident.
  scope_types:
  - project
- name: storm:incident:dismiss
  check_str: rule:storm:incident:release
  description: Close an incident, which also releases it.
  scope_types:
  - project
- name: storm:incident:restore
  check_str: rule:admin or rule:project_member
  description: Make a new bound volume from a snapshot of a damaged one.
  scope_types:
  - project
- name: storm:project:update_quotas
  check_str: rule:admin
  description: Set a project's limits.
  scope_types:
  - project
- name: storm:project:delete_quotas
  check_str: rule:admin
  description: Give a project the default limits.
  scope_types:
  - project
- name: storm:gateway:list
  check_str: rule:admin
  description: List the gateway hosts, with the chains of every project.
  scope_types:
  - project
- name: storm:event:list
  check_str: rule:admin or rule:project_reader
  description: List events.
  scope_types:
  - project
- name: storm:binding:insight
  check_str: rule:admin or rule:project_reader
  description: Show a volume's I/O by class, its cache and its data's lifetimes.
  scope_types:
  - project
- name: storm:binding:leakage
  check_str: rule:admin or rule:project_member
  description: Measure what a volume's captured members would reveal.
  scope_types:
  - project
- name: storm:dispersal:show
  check_str: rule:admin or rule:project_reader
  description: Show a dispersed volume's members.
  scope_types:
  - project
- name: storm:snapshot:list
  check_str: rule:admin or rule:project_reader
  description: List snapshots.
  scope_types:
  - project
- name: storm:snapshot:create
  check_str: rule:admin or rule:project_member
  description: Take a snapshot of a volume that has a store.
  scope_types:
  - project
- name: storm:snapshot:restore
  check_str: rule:storm:incident:restore
  description: Make a new bound volume from a snapshot.
  scope_types:
  - project
- name: storm:snapshot:rollback
  check_str: rule:admin or rule:project_member
  description: Replace a volume's data with that of a snapshot.
  scope_types:
  - project
- name: storm:snapshot:delete
  check_str: rule:admin or rule:project_member
  description: Delete a snapshot.
  scope_types:
  - project
