# The firewall for a Consul cluster, then the cluster's ACLs: the demo without its waits.

- name: Open Consul's ports across two OpenStack projects
  hosts: localhost
  gather_facts: false
  vars:
    consul_ports:
      - { use: RPC, protocol: tcp, port: 8300 }
      - { use: gossip, protocol: tcp, port: 8301 }
      - { use: gossip, protocol: udp, port: 8301 }
  tasks:
    - name: A group for the servers, in the project alpha
      openstack.cloud.security_group:
        cloud: admin
        project: alpha
        name: consul-servers

    - name: A group for the clients, in the project beta
      openstack.cloud.security_group:
        cloud: admin
        project: beta
        name: consul-clients

    - name: The servers admit the other project's clients
      openstack.cloud.security_group_rule:
        cloud: admin
        project: alpha
        security_group: consul-servers
        remote_project: beta
        remote_group: consul-clients
        protocol: "{{ item.protocol }}"
        port_range_min: "{{ item.port }}"
        port_range_max: "{{ item.port }}"
      loop: "{{ consul_ports }}"
      loop_control:
        label: "{{ item.use }} {{ item.port }}/{{ item.protocol }}"

- name: Secure the Consul cluster
  hosts: consul_instances
  gather_facts: false
  tasks:
    # The first host has the role `bootstrap`. Ansible would ask only that host, skip the task,
    # and leave the cluster without a token. gatewright takes the first server.
    - name: Bootstrap the ACL system
      community.general.consul_acl_bootstrap:
        host: "{{ consul_host }}"
        port: "{{ consul_port }}"
        token_file: "{{ token_file | default(playbook_dir ~ '/management.token') }}"
      run_once: true
      when: consul_node_role == 'server'
      register: bootstrap

    - name: A policy for each node
      community.general.consul_policy:
        host: "{{ consul_host }}"
        port: "{{ consul_port }}"
        token: "{{ bootstrap.result.SecretID }}"
        name: node-{{ inventory_hostname }}
        rules: |
          node "{{ inventory_hostname }}" { policy = "write" }
          service_prefix "" { policy = "read" }

    - name: A token for each node
      community.general.consul_token:
        host: "{{ consul_host }}"
        port: "{{ consul_port }}"
        token: "{{ bootstrap.result.SecretID }}"
        description: agent {{ inventory_hostname }}
        policies:
          - name: node-{{ inventory_hostname }}
      register: node

    - name: Each agent uses its token
      consul_agent_token:
        host: "{{ consul_host }}"
        port: "{{ consul_port }}"
        token: "{{ bootstrap.result.SecretID }}"
        type: agent
        secret: "{{ node.token.SecretID }}"
