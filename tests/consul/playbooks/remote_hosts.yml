all:
  vars:
    ansible_host: 127.0.0.1
    ansible_user: deploy
    ansible_ssh_private_key_file: "{{ lookup('env', 'TARGET_KEY') }}"
    ansible_ssh_args: "-F {{ playbook_dir }}/ssh_config"
    # Nothing listens on this port on the controller.
    consul_port: "{{ lookup('env', 'DEAD_PORT') }}"
    token_file: "{{ inventory_hostname }}.token"
    needs_root: true
    first_hop:
      host: 127.0.0.1
      port: "{{ lookup('env', 'BASTION_PORT') }}"
      user: jump
      private_key_file: "{{ lookup('env', 'BASTION_KEY') }}"
  hosts:
    bastion:
      ansible_port: "{{ first_hop.port }}"
      ansible_user: jump
      ansible_ssh_private_key_file: "{{ first_hop.private_key_file }}"
      needs_root: false
    inner:
      ansible_port: "{{ lookup('env', 'INNER_PORT') }}"
      gatewright_bastion: "{{ first_hop }}"
    deep:
      ansible_port: "{{ lookup('env', 'DEEP_PORT') }}"
      # The controller has no such file.
      consul_environment: {CONSUL_HTTP_SSL: "true", CONSUL_CACERT: /etc/consul.pem}
      gatewright_bastion:
        - "{{ first_hop }}"
        - host: 127.0.0.1
          port: "{{ lookup('env', 'INNER_PORT') }}"
          user: deploy
          private_key_file: "{{ lookup('env', 'TARGET_KEY') }}"
