- name: A group that has exactly these rules
  openstack.cloud.security_group:
    cloud: alpha
    name: web
    description: Web servers
    security_group_rules:
      - {direction: egress}
      - {protocol: tcp, port_range_min: 443, port_range_max: 443}
      - {protocol: icmp, remote_group: web}

- name: Let project alpha name this group in its rules
  openstack.cloud.security_group:
    cloud: admin
    project: beta
    name: monitoring
    shared_with: [alpha]
