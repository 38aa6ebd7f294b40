argument_specs:
  main:
    short_description: Take a Consul cluster to default deny
    description:
      - Each host stands for one agent, which is found as the Consul modules find it, by
        CONSUL_HTTP_ADDR in the play's environment or by module_defaults.
    options:
      consul_acl_token_file:
        type: str
        description: A file on the controller that keeps the management token's secret.
      consul_acl_secret:
        type: str
        no_log: true
        description: The management token's secret, a UUID, in place of the file or with it.
      consul_acl_dns:
        type: bool
        description: Whether callers with no token may read nodes and services, as DNS needs.
      consul_acl_services:
        type: list
        elements: raw
        description: The services that get a token. Each is a name, or has name and save_to.
      consul_acl_wait:
        type: int
        description: How many seconds to wait for a leader, and for each agent to register.
