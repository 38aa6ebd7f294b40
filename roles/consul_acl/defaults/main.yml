# meta/main.yml describes each variable.
consul_acl_dns: true
consul_acl_services: []
consul_acl_wait: 60
