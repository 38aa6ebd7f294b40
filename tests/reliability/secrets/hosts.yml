all:
  vars:
    ansible_host: 127.0.0.1
    ansible_port: "{{ node1_port }}"
    ansible_ssh_args: -F {{ inventory_dir }}/ssh_config
    gate: {host: 127.0.0.1, port: "{{ bastion_port }}"}
working:
  hosts:
    by_password:
      ansible_user: guest
      ansible_password: "{{ login_password }}"
      ansible_become_password: "{{ login_password }}"
    by_key_text:
      ansible_user: careful
      ansible_private_key: "{{ target_key }}"
      ansible_become_password: "{{ sudo_password }}"
    behind_password:
      ansible_port: "{{ inner_port }}"
      ansible_user: careful
      ansible_private_key: "{{ target_key }}"
      ansible_become_password: "{{ sudo_password }}"
      gatewright_bastion: "{{ gate | combine({'user': 'guest', 'password': bastion_password}) }}"
    behind_key_text:
      ansible_port: "{{ inner_port }}"
      ansible_user: deploy
      ansible_private_key: "{{ target_key }}"
      gatewright_bastion: "{{ gate | combine({'user': 'jump', 'private_key': bastion_key}) }}"
failing:
  hosts:
    wrong_password:
      ansible_user: guest
      ansible_password: wrong-login-{{ planted }}
    wrong_password_file:
      ansible_user: guest
    wrong_key:
      ansible_user: deploy
      ansible_private_key: "{{ stranger_key }}"
    damaged_key:
      ansible_user: deploy
      ansible_private_key: no-key-{{ planted }}
      ansible_private_key_passphrase: phrase-{{ planted }}
    wrong_sudo_password:
      ansible_user: careful
      ansible_private_key: "{{ target_key }}"
      ansible_become_password: wrong-sudo-{{ planted }}
    wrong_sudo_password_file:
      ansible_user: careful
      ansible_private_key: "{{ target_key }}"
    wrong_bastion_password:
      ansible_port: "{{ inner_port }}"
      gatewright_bastion: "{{ gate | combine({'user': 'guest', 'password': 'hop-' ~ planted}) }}"
    misspelt_bastion:
      gatewright_bastion: "{{ gate | combine({'pasword': 'misspelt-' ~ planted}) }}"
