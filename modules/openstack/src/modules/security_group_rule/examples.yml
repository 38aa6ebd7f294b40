- name: Admit a group of another project
  openstack.cloud.security_group_rule:
    cloud: admin
    project: alpha
    security_group: consul-servers
    protocol: tcp
    port_range_min: 8300
    port_range_max: 8302
    remote_group: consul-clients
    remote_project: beta

- name: Close SSH to the world
  openstack.cloud.security_group_rule:
    cloud: alpha
    security_group: web
    protocol: tcp
    port_range_min: 22
    port_range_max: 22
    state: absent
