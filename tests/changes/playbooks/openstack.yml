# One task on each line. `base` is there first. The undo test draws from `random`, in any order, and
# some then fail. The sweep plans `reviewed`.
base:
  - network: {name: public, external: true}
  - subnet: {name: outside, network: public, cidr: 203.0.113.0/24}
  - network: {name: inside, project: alpha}
  - subnet: {name: front, network: inside, cidr: 10.1.0.0/24}
  - subnet: {name: back, network: inside, cidr: 10.2.0.0/24, disable_gateway_ip: true}
  - router: {name: edge, project: alpha, network: public, interfaces: [front]}
  - address_group: {name: office, project: alpha, addresses: [192.0.2.0/24, 198.51.100.7]}
  - security_group: {name: probes, project: beta, tags: [watch], shared_with: [alpha], security_group_rules: [{protocol: udp, description: SNMP}]}
  - security_group: {name: db, project: alpha}
  - security_group: {name: web, project: alpha, security_group_rules: [{protocol: tcp, remote_group: probes, remote_project: beta}, {remote_group: web}, {protocol: udp, remote_address_group: office}]}
  - openstack.cloud.port: {name: web-1, project: alpha, network: inside, security_groups: [web], fixed_ips: [{ip_address: 10.1.0.20}]}
  - identity_group: {name: team, description: The team}
  - role_assignment: {group: team, role: member, project: alpha}
random:
  - security_group: {name: probes, project: beta, state: absent}
  - security_group: {name: probes, project: beta, description: Other, tags: [], shared_with: []}
  - security_group: {name: db, project: alpha, state: absent}
  - security_group: {name: web, project: alpha, state: absent}
  - security_group: {name: web, project: alpha, security_group_rules: [{protocol: icmp}, {remote_group: web, description: Peers}]}
  - security_group: {name: cache, project: alpha, security_group_rules: [{protocol: tcp, remote_group: db}]}
  - security_group: {name: cache, project: alpha, state: absent}
  - security_group_rule: {security_group: db, project: alpha, protocol: tcp, port_range_min: 5432, port_range_max: 5432, remote_group: web}
  - security_group_rule: {security_group: db, project: alpha, direction: egress, state: absent}
  - address_group: {name: office, project: alpha, description: Moved, addresses: [192.0.2.0/24, 198.51.100.8]}
  - address_group: {name: office, project: alpha, state: absent}
  - openstack.cloud.port: {name: web-1, network: inside, security_groups: [db], allowed_address_pairs: [{ip_address: 10.1.0.21}]}
  - openstack.cloud.port: {name: web-1, network: inside, state: absent}
  - openstack.cloud.port: {name: web-2, project: alpha, network: inside, security_groups: [web]}
  - router: {name: edge, project: alpha, enable_snat: false, interfaces: [{subnet: back, portip: 10.2.0.9}]}
  - router: {name: edge, project: alpha, state: absent}
  - subnet: {name: front, network: inside, dns_nameservers: [192.0.2.53], is_dhcp_enabled: false}
  - subnet: {name: back, network: inside, state: absent}
  - network: {name: inside, project: alpha, mtu: 1400}
  - network: {name: inside, project: alpha, state: absent}
  - network: {name: spare, project: beta, shared: true}
  - project: {name: alpha, description: Renamed}
  - identity_group: {name: team, state: absent}
  - identity_user: {name: deployer, password: first-pass}
  - role_assignment: {group: team, role: reader, project: beta}
  - role_assignment: {group: team, role: member, project: alpha, state: absent}
reviewed:
  - security_group: {name: cache, project: alpha, security_group_rules: [{protocol: tcp, remote_group: db}]}
  - security_group: {name: db, project: alpha, security_group_rules: [{protocol: udp, remote_group: cache}]}
  - security_group: {name: probes, project: beta, state: absent}
