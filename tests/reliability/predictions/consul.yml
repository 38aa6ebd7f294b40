- hosts: localhost
  gather_facts: false
  vars:
    twice: [first, again]
    jwt: eyJhbGciOiJSUzI1NiJ9.eyJzdWIiOiJsYWIifQ.bm90LWEtc2lnbmF0dXJl
  tasks:
    - tags: make
      block:
        - consul_policy: {name: keys, rules: 'key_prefix "" { policy = "read" }'}
          loop: "{{ twice }}"
        - consul_policy: {name: nodes, description: Nodes, valid_datacenters: [dc1]}
          loop: "{{ twice }}"
        - consul_role: {name: ops, policies: [{name: keys}, {name: nodes}]}
          loop: "{{ twice }}"
        - consul_token: {description: deployer, roles: [{name: ops}], policies: [{name: nodes}]}
          loop: "{{ twice }}"
          register: deployer
        - consul_agent_token: {type: default, secret: "{{ deployer.results[0].token.SecretID }}"}
          loop: "{{ twice }}"
        - consul_auth_method:
            name: pods
            type: kubernetes
            config: {Host: "https://127.0.0.1:1", CACert: "{{ lookup('file', 'ca.pem') }}", ServiceAccountJWT: "{{ jwt }}"}
          loop: "{{ twice }}"
        - consul_binding_rule: {name: web, auth_method: pods, bind_type: role, bind_name: ops}
          loop: "{{ twice }}"
        - consul_intention: {source: web, destination: db, action: allow}
          loop: "{{ twice }}"
        - consul_agent_service: {name: web, service_port: 80}
          loop: "{{ twice }}"
        - consul_kv: {key: app/colour, value: red}
          loop: "{{ twice }}"

    - tags: change
      block:
        - consul_policy: {name: keys, rules: 'key_prefix "" { policy = "write" }'}
          loop: "{{ twice }}"
        - consul_role: {name: ops, service_identities: [{service_name: web}]}
          loop: "{{ twice }}"
        - consul_token: {description: deployer, policies: [{name: keys}, {name: nodes}]}
          loop: "{{ twice }}"
        - consul_auth_method: {name: pods, description: Pods}
          loop: "{{ twice }}"
        - consul_binding_rule: {name: web, auth_method: pods, bind_type: service}
          loop: "{{ twice }}"
        - consul_intention: {source: web, destination: db, action: deny}
          loop: "{{ twice }}"
        - consul_kv: {key: app/colour, value: blue, flags: 7}
          loop: "{{ twice }}"

    - tags: remove
      block:
        - consul_policy: {name: nodes, state: absent}
          loop: "{{ twice }}"
        # Its links have gone with it.
        - consul_role: {name: ops, description: Operators}
          loop: "{{ twice }}"
        - consul_agent_token: {type: default, state: absent}
          loop: "{{ twice }}"
        - consul_token: {description: deployer, state: absent}
          loop: "{{ twice }}"
        - consul_role: {name: ops, state: absent}
          loop: "{{ twice }}"
        - consul_binding_rule: {name: web, auth_method: pods, state: absent}
          loop: "{{ twice }}"
        - consul_auth_method: {name: pods, state: absent}
          loop: "{{ twice }}"
        - consul_intention: {source: web, destination: db, state: absent}
          loop: "{{ twice }}"
        - consul_agent_service: {name: web, state: absent}
          loop: "{{ twice }}"
        - consul_kv: {key: app/, recurse: true, state: absent}
          loop: "{{ twice }}"
