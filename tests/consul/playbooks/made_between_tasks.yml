- hosts: localhost
  gather_facts: false
  tasks:
    - consul_token: {description: first}

    - name: Behind the modules' back
      uri:
        url: "http://{{ lookup('env', 'CONSUL_HTTP_ADDR') }}/v1/acl/token"
        method: PUT
        headers: {X-Consul-Token: "{{ lookup('env', 'CONSUL_HTTP_TOKEN') }}"}
        body: {Description: second}
        body_format: json

    - consul_token: {description: second}
