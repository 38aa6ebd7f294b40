- hosts: localhost
  gather_facts: false
  module_defaults:
    group/openstack.cloud.openstack: {cloud: admin}
  tasks:
    - name: A project that a check only plans
      openstack.cloud.project: {name: plan-new}

    - name: A group in it, which admits its default group
      openstack.cloud.security_group:
        project: plan-new
        name: plan-inside
        security_group_rules: [{direction: egress}, {remote_group: default}]

    - name: Rules in both
      openstack.cloud.security_group_rule: {project: plan-new, security_group: "{{ item }}", remote_group: default}
      loop: [plan-inside, default]

    - name: Empty the default group
      openstack.cloud.security_group: {project: plan-new, name: default, security_group_rules: []}

    - name: Groups, shared with alpha
      openstack.cloud.security_group:
        project: beta
        name: "{{ item }}"
        description: made by a test
        tags: [plan]
        shared_with: [alpha]
      loop: [plan-clients, plan-old]

    - name: A group whose rules name itself and another project's groups
      openstack.cloud.security_group:
        project: alpha
        name: plan-servers
        security_group_rules:
          - {protocol: udp, port_range_min: 8301, port_range_max: 8301, remote_group: plan-servers}
          - {protocol: udp, remote_group: plan-old, remote_project: beta}
      register: servers

    - name: Rules, one of them twice, in a group given by its ID
      openstack.cloud.security_group_rule:
        security_group: "{{ servers.security_group.id }}"
        protocol: tcp
        port_range_min: "{{ item[0] }}"
        port_range_max: "{{ item[1] }}"
        remote_group: plan-clients
      loop: [[8300, 8302], [8500, 8500], [8300, 8302]]

    - name: The member finds the shared group, and the rule
      openstack.cloud.security_group_rule:
        cloud: alpha
        security_group: plan-servers
        protocol: tcp
        port_range_min: 8500
        port_range_max: 8500
        remote_group: plan-clients

    - name: Delete a group that a rule points to
      openstack.cloud.security_group: {project: beta, name: plan-old, state: absent}

    - name: What is left
      openstack.cloud.security_group_rule_info: {security_group: plan-servers}
      register: left
      failed_when: left.security_group_rules | length != 3

    - name: Change a group's own fields and its sharing
      openstack.cloud.security_group: {project: beta, name: plan-clients, stateful: false, tags: [], shared_with: []}

    - openstack.cloud.security_group_info: {project: "{{ item[0] }}", name: "{{ item[1] }}"}
      loop: [[plan-new, default], [plan-new, plan-inside], [alpha, plan-servers], [beta, plan-clients], [beta, plan-old]]
      register: found

    - name: Keep what the cloud holds, or would hold
      copy:
        dest: "{{ 'predicted' if ansible_check_mode else 'held' }}.json"
        content: "{{ found.results | map(attribute='security_groups') | flatten | to_json }}"
      check_mode: false
      diff: false
