# One task on each line. `base` is there first. The undo test draws from `random`, in any order, and
# some then fail. The sweep plans `reviewed`.
base:
  - consul_policy: {name: app, rules: 'key_prefix "app/" { policy = "write" }', description: App}
  - consul_policy: {name: guard, rules: 'key "app/password" { policy = "deny" }', valid_datacenters: [dc1]}
  - consul_role: {name: ops, policies: [{name: app}, {name: guard}], service_identities: [{service_name: web}]}
  - consul_token: {description: developers, policies: [{name: guard}], roles: [{name: ops}]}
  - consul_kv: {key: app/colour, value: red}
random:
  - consul_policy: {name: guard, state: absent}
  - consul_policy: {name: app, state: absent}
  - consul_policy: {name: app, rules: 'key_prefix "" { policy = "read" }', description: ""}
  - consul_policy: {name: guard, valid_datacenters: []}
  - consul_policy: {name: nodes, rules: 'node_prefix "" { policy = "read" }'}
  - consul_policy: {name: nodes, state: absent}
  - consul_role: {name: ops, state: absent}
  - consul_role: {name: ops, policies: [{name: nodes}], service_identities: []}
  - consul_role: {name: readers, policies: [{name: app}]}
  - consul_token: {description: developers, policies: [{name: app}], roles: []}
  - consul_token: {description: nightly, roles: [{name: ops}]}
  - consul_token: {description: nightly, state: absent}
  - consul_intention: {source: web, destination: db, action: allow}
  - consul_kv: {key: app/size, value: small}
  - consul_kv: {key: app/size, value: large}
reviewed:
  - consul_policy: {name: nodes, rules: 'node_prefix "" { policy = "read" }'}
  - consul_role: {name: readers, policies: [{name: nodes}]}
  - consul_token: {description: nightly, roles: [{name: readers}]}
  - consul_policy: {name: guard, state: absent}
  - consul_kv: {key: app/size, value: small}
