# Each task depends on the one before, and says what it must report.
- hosts: localhost
  gather_facts: false
  tasks:
    - {name: changed, consul_policy: {name: p, rules: 'acl = "write"'}}
    - {name: ok, consul_policy: {name: P, rules: 'acl = "write"'}}
    - {name: changed, consul_role: {name: ops, policies: [{name: p}, {name: old}]}}
    - {name: changed, consul_token: {description: admin, roles: [{name: ops}]}, register: admin}
    - {name: ok, consul_token: {description: admin}}
    - {name: ok, consul_token: {secret_id: "{{ admin.token.SecretID }}"}}
    - {name: ok, consul_policy: {name: old, token: "{{ admin.token.SecretID }}"}}
    - {name: changed, consul_policy: {name: old, state: absent}}
    - {name: ok, consul_policy: {name: old, state: absent}}
    - {name: ok, consul_role: {name: ops, policies: [{name: p}]}}
    - {name: changed, consul_token: {accessor_id: "{{ admin.token.AccessorID }}", description: b}}
    - {name: ok, consul_token: {description: admin, state: absent}}
    - {name: changed, consul_token: {description: b, state: absent}}
    - {name: changed, consul_binding_rule: {name: r, auth_method: m, bind_type: role, bind_name: a}}
    - {name: ok, consul_binding_rule: {name: r, auth_method: m, bind_name: a}}
    - {name: changed, consul_auth_method: {name: m, state: absent}}
    - {name: ok, consul_binding_rule: {name: r, auth_method: m, state: absent}}
    - {name: changed, consul_kv: {key: app/a, value: "1"}}
    - {name: ok, consul_kv: {key: app/a, value: "1"}}
    - {name: changed, consul_kv: {key: app/, recurse: true, state: absent}}
    - {name: ok, consul_kv: {key: app/a, state: absent}}
    - {name: changed, consul_session: {name: s}, register: s}
    - {name: changed, consul_kv: {key: lock, state: acquire, session: "{{ s.session_id }}"}}
    - {name: ok, consul_kv: {key: lock, state: acquire, session: "{{ s.session_id }}"}}
