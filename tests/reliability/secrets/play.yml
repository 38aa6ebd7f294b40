# Every way in for a secret, once as it works and once as it fails. The values come from secrets.rs.
- name: Clouds and clusters
  hosts: localhost
  vars:
    keystone: "{{ lookup('env', 'LAB_KEYSTONE_URL') }}"
    consul: "{{ lookup('env', 'CONSUL_HTTP_ADDR') }}"
    login:
      auth_url: "{{ keystone }}"
      user_domain_name: Default
      project_domain_name: Default
      username: beta
      project_name: beta
  tasks:
    - setup: {filter: env}
    - openstack.cloud.security_group_info: {cloud: "{{ item }}", name: default}
      loop: [alpha, alpha-appcred]
    - openstack.cloud.security_group_info:
        auth: "{{ login | combine({'password': 'beta-' ~ 'secret'}) }}"
        name: default
    - consul_acl_bootstrap:
        bootstrap_secret: "{{ management_secret }}"
        token_file: "{{ playbook_dir }}/root.token"
      register: bootstrap
    - set_fact: {kept: "{{ bootstrap.result }}", cacheable: true}
    - consul_token:
        token: "{{ bootstrap.result.SecretID }}"
        description: client
        secret_id: "{{ item }}"
      loop: ["{{ client_secret }}"]
    - consul_agent_token: {type: agent, secret: "{{ client_secret }}"}
    - uri:
        url: "{{ consul }}/v1/acl/token/self"
        headers: {X-Consul-Token: "{{ client_secret }}"}
        return_content: true

    - name: Each of these fails
      action: "{{ item.module }}"
      args: "{{ item.arguments }}"
      register: attempts
      ignore_errors: true
      loop_control: {label: "{{ item.module }}"}
      loop:
        - module: security_group_info
          arguments: {auth: "{{ login | combine({'password': 'auth-' ~ planted}) }}"}
        - module: security_group_info
          arguments: {auth: "{{ login | combine({'password': 'typo-' ~ planted}) }}", nmae: a}
        - module: security_group_info
          arguments:
            auth_type: token
            auth: {auth_url: "{{ keystone }}", project_id: a, token: "token-{{ planted }}"}
        - module: security_group_info
          arguments: {cloud: {auth: "{{ login | combine({'password': 'cloud-' ~ planted}) }}"}}
        - module: consul_policy
          arguments: {name: a, token: "{{ unknown_secret }}"}
        - module: consul_token
          arguments: {description: other, secret_id: "no-uuid-{{ planted }}"}
        - module: consul_acl_bootstrap
          arguments: {bootstrap_secret: "no-uuid-either-{{ planted }}"}
        - module: uri
          arguments: {url: "{{ consul }}/v1/acl/tokens", user: a, password: "url-{{ planted }}"}
    - name: A password in the task's environment
      security_group_info:
      environment:
        OS_AUTH_URL: "{{ keystone }}"
        OS_USERNAME: beta
        OS_USER_DOMAIN_NAME: Default
        OS_PROJECT_ID: a
        OS_PASSWORD: variable-{{ planted }}
      register: by_variable
      ignore_errors: true
    - name: A secret in a diff
      copy: {content: "token = {{ client_secret }}\n", dest: ./agent.hcl}
      check_mode: true
    - assert:
        that: (attempts.results + [by_variable]) | reject('failed') | length == 0

- name: Hosts
  hosts: working:failing
  gather_facts: false
  become: true
  tasks:
    - name: Keep the argument lists that the host sees
      shell: cat /proc/[0-9]*/cmdline >/var/tmp/arguments-{{ inventory_hostname }}; id -u
      register: user
    - setup: {gather_subset: ["!all", "!min", env]}

- name: The end
  hosts: localhost
  gather_facts: false
  tasks:
    - debug: {msg: "{{ 'every way' }} was tried"}
      when: >-
        groups.all | map('extract', hostvars) | selectattr('user.stdout', 'defined')
        | map(attribute='inventory_hostname') | list == groups.working
