- name: Check that the management token will be kept
  ansible.builtin.assert:
    that: (consul_acl_token_file | default('', true) ~ consul_acl_secret | default('', true)) != ''
    fail_msg: Set consul_acl_token_file or consul_acl_secret.
    quiet: true
  run_once: true

- name: Bootstrap the ACL system
  gatewright.cloud.consul_acl_bootstrap:
    token_file: "{{ consul_acl_token_file | default(omit, true) }}"
    bootstrap_secret: "{{ consul_acl_secret | default(omit, true) }}"
    wait_timeout: "{{ consul_acl_wait }}"
  run_once: true
  register: consul_acl_management

- name: Set up the agents
  vars:
    consul_acl_caller: "{{ consul_acl_management.result.SecretID }}"
  block:
    - name: Ask the agent for its node's name
      gatewright.cloud.consul_agent_info:
        token: "{{ consul_acl_caller }}"
      register: consul_acl_agent

    - name: Give the agent a token of its own
      vars:
        # Before the bootstrap, a check run cannot read the name.
        consul_acl_node: "{{ consul_acl_agent.node | default(inventory_hostname, true) }}"
        # A policy's name has no dots. The hash keeps a.b apart from a-b.
        consul_acl_plain: "{{ consul_acl_node[:100] | regex_replace('[^A-Za-z0-9_-]', '-') }}"
        consul_acl_hash: "-{{ (consul_acl_node | hash('sha1'))[:8] }}"
        consul_acl_policy: "node-{{ consul_acl_plain }}{{ '' if consul_acl_plain == consul_acl_node else consul_acl_hash }}"
      block:
        - name: Make the agent's policy
          gatewright.cloud.consul_policy:
            token: "{{ consul_acl_caller }}"
            name: "{{ consul_acl_policy }}"
            rules: |
              node {{ consul_acl_node | to_json }} { policy = "write" }
              service_prefix "" { policy = "read" }

        - name: Make the agent's token
          gatewright.cloud.consul_token:
            token: "{{ consul_acl_caller }}"
            description: agent {{ consul_acl_node }}
            policies:
              - name: "{{ consul_acl_policy }}"
          register: consul_acl_agent_token

        - name: Hand the token to the agent
          gatewright.cloud.consul_agent_token:
            token: "{{ consul_acl_caller }}"
            type: agent
            secret: "{{ consul_acl_agent_token.token.SecretID }}"

    - name: Make or remove the policy for DNS
      gatewright.cloud.consul_policy:
        token: "{{ consul_acl_caller }}"
        name: anonymous-dns
        state: "{{ 'present' if consul_acl_dns | bool else 'absent' }}"
        rules: |
          node_prefix "" { policy = "read" }
          service_prefix "" { policy = "read" }
      run_once: true

    - name: Read the anonymous token
      gatewright.cloud.consul_token_info:
        token: "{{ consul_acl_caller }}"
        name: 00000000-0000-0000-0000-000000000002
      run_once: true
      register: consul_acl_anonymous

    - name: Let callers with no token use DNS
      vars:
        consul_acl_held: "{{ consul_acl_anonymous.tokens[0].Policies | default([], true) | map(attribute='Name') | list }}"
      gatewright.cloud.consul_token:
        token: "{{ consul_acl_caller }}"
        accessor_id: 00000000-0000-0000-0000-000000000002
        policies: "{{ (consul_acl_held + ['anonymous-dns']) | unique | map('community.general.dict_kv', 'name') | list }}"
      run_once: true
      when: consul_acl_dns | bool

    - name: Make each service's token
      vars:
        consul_acl_service: "{{ item if item is mapping else {'name': item} }}"
      gatewright.cloud.consul_token:
        token: "{{ consul_acl_caller }}"
        description: service {{ consul_acl_service.name }}
        service_identities:
          - service_name: "{{ consul_acl_service.name }}"
        save_to: "{{ consul_acl_service.save_to | default(omit) }}"
      loop: "{{ consul_acl_services }}"
      run_once: true
      register: consul_acl_service_tokens

    - name: Verify that the agent is registered, and denies by default
      gatewright.cloud.consul_agent_info:
        token: "{{ consul_acl_caller }}"
        wait_registered: "{{ omit if ansible_check_mode else consul_acl_wait }}"
        expect_default_policy: deny
