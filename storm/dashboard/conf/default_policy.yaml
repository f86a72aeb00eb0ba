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
- name: storm:incident:list
  check_str: rule:admin or rule:project_reader
  description: List incidents.
  scope_types:
  - project
- name: storm:project:update_quotas
  check_str: rule:admin
  description: Set a project's limits.
  scope_types:
  - project
- name: storm:event:list
  check_str: rule:admin or rule:project_reader
  description: List events.
  scope_types:
  - project
