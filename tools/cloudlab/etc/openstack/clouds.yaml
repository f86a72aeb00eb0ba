clouds:
{% for user, project in [
    ('admin', 'admin'), ('alice', 'red'), ('rita', 'red'), ('bob', 'blue'),
    ('storm', 'storm'),
] %}
  {{ user }}:
    region_name: RegionOne
    auth:
      auth_url: {{ lab.ENDPOINTS['identity'] }}
      username: {{ user }}
      password: {{ lab.PASSWORD }}
      project_name: {{ project }}
      user_domain_name: Default
      project_domain_name: Default
{% endfor %}
