- hosts: localhost
  gather_facts: false
  vars:
    twice: [first, again]
  module_defaults:
    group/openstack.cloud.openstack: {cloud: admin}
  tasks:
    - tags: make
      block:
        - identity_domain: {name: east}
          loop: "{{ twice }}"
          register: east
        - project: {name: shop, domain: east, description: Shop, extra_specs: {owner: sales}}
          loop: "{{ twice }}"
        - identity_user: {name: deployer, domain: east, default_project: shop, password: first-pass}
          loop: "{{ twice }}"
        - identity_group: {name: team, domain_id: "{{ east.results[0].domain.id }}"}
          loop: "{{ twice }}"
        - identity_role: {name: auditor}
          loop: "{{ twice }}"
        - group_assignment: {user: deployer, group: team}
          loop: "{{ twice }}"
        - role_assignment: {group: team, role: auditor, project: shop, domain: east}
          loop: "{{ twice }}"
        - application_credential: {name: nightly, description: Backups}
          loop: "{{ twice }}"
        - quota: {name: shop, networks: 3}
          loop: "{{ twice }}"
        - network: {name: public, external: true}
          loop: "{{ twice }}"
        - subnet: {name: outside, network: public, cidr: 203.0.113.0/24}
          loop: "{{ twice }}"
        - network: {name: inside, project: east/shop, mtu: 1400}
          loop: "{{ twice }}"
          register: inside
        - subnet: {name: four, network: inside, cidr: 10.1.0.7/24, dns_nameservers: [192.0.2.1]}
          loop: "{{ twice }}"
        - subnet: {name: six, network: inside, cidr: "2001:db8::/64", is_dhcp_enabled: false}
          loop: "{{ twice }}"
        - router: {name: edge, project: shop, network: public, interfaces: [four]}
          loop: "{{ twice }}"
        - neutron_rbac_policy:
            object_type: network
            object_id: "{{ inside.results[0].id }}"
            action: access_as_shared
            target_project_id: alpha
          loop: "{{ twice }}"
        - address_group: {name: office, project: shop, addresses: [192.0.2.7]}
          loop: "{{ twice }}"
        - security_group: {name: db, project: shop, tags: [data], shared_with: [alpha]}
          loop: "{{ twice }}"
        - security_group:
            name: web
            project: shop
            security_group_rules: [{protocol: tcp, remote_address_group: office}, {remote_group: web}]
          loop: "{{ twice }}"
        - security_group_rule: {project: shop, security_group: db, protocol: tcp, remote_group: web}
          loop: "{{ twice }}"
        - openstack.cloud.port:
            name: web-1
            project: shop
            network: inside
            security_groups: [web]
            fixed_ips: [{ip_address: 10.1.0.20}]
            extra_dhcp_opts: [{opt_name: bootfile-name, opt_value: pxelinux.0}]
          loop: "{{ twice }}"
        - openstack.cloud.port: {name: plain, project: shop, network: inside}
          loop: "{{ twice }}"

    - tags: change
      block:
        - identity_domain: {name: east, description: East}
          loop: "{{ twice }}"
        - project: {name: shop, domain: east, description: Another}
          loop: "{{ twice }}"
        - identity_user: {name: deployer, domain: east, email: deployer@example.org}
          loop: "{{ twice }}"
        - identity_role: {name: auditor, description: Reads}
          loop: "{{ twice }}"
        - quota: {name: shop, ports: -1}
          loop: "{{ twice }}"
        - network: {name: inside, project: shop, mtu: 1300, dns_domain: example.org.}
          loop: "{{ twice }}"
        - subnet: {name: four, network: inside, host_routes: [{destination: 10.2.0.0/24, nexthop: 10.1.0.2}]}
          loop: "{{ twice }}"
        - router: {name: edge, project: shop, enable_snat: false, interfaces: [{subnet: four, portip: 10.1.0.254}, six]}
          loop: "{{ twice }}"
        - address_group: {name: office, project: shop, description: Office, addresses: [192.0.2.8]}
          loop: "{{ twice }}"
        - security_group: {name: web, project: shop, description: Web, security_group_rules: [{protocol: udp}]}
          loop: "{{ twice }}"
        - openstack.cloud.port: {name: web-1, network: inside, security_groups: [db, web], extra_dhcp_opts: []}
          loop: "{{ twice }}"

    - tags: remove
      block:
        - openstack.cloud.port: {name: web-1, network: inside, state: absent}
          loop: "{{ twice }}"
        - openstack.cloud.port: {name: plain, network: inside, state: absent}
          loop: "{{ twice }}"
        - security_group: {name: web, project: shop, state: absent}
          loop: "{{ twice }}"
        # The rule that named `web` has gone with it.
        - security_group: {name: db, project: shop, description: Data}
          loop: "{{ twice }}"
        - address_group: {name: office, project: shop, state: absent}
          loop: "{{ twice }}"
        - router: {name: edge, project: shop, state: absent}
          loop: "{{ twice }}"
        - subnet: {name: six, network: inside, state: absent}
          loop: "{{ twice }}"
        - network: {name: inside, project: shop, mtu: 1280}
          loop: "{{ twice }}"
        - network: {name: inside, project: shop, state: absent}
          loop: "{{ twice }}"
        - quota: {name: shop, state: absent}
          loop: "{{ twice }}"
        - application_credential: {name: nightly, state: absent}
          loop: "{{ twice }}"
        - role_assignment: {group: team, role: auditor, project: shop, domain: east, state: absent}
          loop: "{{ twice }}"
        - group_assignment: {user: deployer, group: team, state: absent}
          loop: "{{ twice }}"
        - identity_role: {name: auditor, state: absent}
          loop: "{{ twice }}"
        - identity_user: {name: deployer, domain: east, state: absent}
          loop: "{{ twice }}"
        - project: {name: shop, domain: east, state: absent}
          loop: "{{ twice }}"
        - identity_domain: {name: east, state: absent}
          loop: "{{ twice }}"
