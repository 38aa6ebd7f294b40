- hosts: all
  gather_facts: false
  tasks:
    - name: The same rights from both hosts are fine
      consul_token: {description: shared, service_identities: [{service_name: web}]}

    - name: Different ones are not
      consul_token:
        description: agent
        service_identities: [{service_name: "{{ inventory_hostname }}"}]
