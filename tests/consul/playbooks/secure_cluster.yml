# From a cluster that is not bootstrapped to agents with tokens of their own.
- hosts: all
  gather_facts: false
  environment: "{{ consul_environment | default({}) }}"
  tasks:
    - name: Bootstrap
      consul_acl_bootstrap:
        host: 127.0.0.1
        port: "{{ consul_port }}"
        token_file: "{{ token_file | default('root.token') }}"
      register: acl

- hosts: all
  gather_facts: false
  environment: "{{ consul_environment | default({}) }}"
  module_defaults:
    group/community.general.consul:
      host: 127.0.0.1
      port: "{{ consul_port }}"
      token: "{{ acl.result.SecretID }}"
  tasks:
    - name: Policy
      consul_policy:
        name: "node-{{ inventory_hostname }}"
        rules: |
          node "{{ inventory_hostname }}" { policy = "write" }
      register: policy

    - name: Token
      consul_token:
        description: "agent {{ inventory_hostname }}"
        policies: [{id: "{{ policy.policy.ID }}"}]
      register: node

    - name: Agent
      consul_agent_token: {type: agent, secret: "{{ node.token.SecretID }}"}
      become: "{{ needs_root | default(false) }}"
