# Runs `items` through one module as a loop. A pause keeps a loop from being taken as a batch.
- hosts: localhost
  gather_facts: false
  tasks:
    - consul_policy:
        name: "{{ item.name }}"
        rules: "{{ item.rules | default(omit) }}"
        state: "{{ item.state | default(omit) }}"
        token: "{{ item.token | default(omit) }}"
      loop: "{{ policies | default([]) }}"
      loop_control: {pause: "{{ pause | default(0) }}"}
      register: of_policies
      ignore_errors: true

    - consul_role:
        name: "{{ item.name }}"
        policies: "{{ item.policies | default(omit) }}"
        state: "{{ item.state | default(omit) }}"
        token: "{{ item.token | default(omit) }}"
      loop: "{{ roles | default([]) }}"
      register: of_roles
      ignore_errors: true

    - consul_token:
        description: "{{ item.description | default(omit) }}"
        accessor_id: "{{ item.accessor_id | default(omit) }}"
        secret_id: "{{ item.secret_id | default(omit) }}"
        policies: "{{ item.policies | default(omit) }}"
        state: "{{ item.state | default(omit) }}"
      loop: "{{ tokens | default([]) }}"
      loop_control: {pause: "{{ pause | default(0) }}"}
      register: of_tokens
      ignore_errors: true

    - copy:
        dest: results.json
        content: "{{ (of_policies.results + of_roles.results + of_tokens.results) | to_json }}"
