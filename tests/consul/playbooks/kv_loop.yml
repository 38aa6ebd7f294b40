# Runs `keys` through consul_kv as a loop. A pause keeps a loop from being taken as a batch.
- hosts: localhost
  gather_facts: false
  tasks:
    - consul_kv:
        key: "{{ item.key }}"
        value: "{{ item.value | default(omit) }}"
        state: "{{ item.state | default(omit) }}"
        flags: "{{ item.flags | default(omit) }}"
        cas: "{{ item.cas | default(omit) }}"
        recurse: "{{ item.recurse | default(omit) }}"
        session: "{{ item.session | default(omit) }}"
      loop: "{{ keys }}"
      loop_control: {pause: "{{ pause | default(0) }}", label: "{{ item.key }}"}
      check_mode: "{{ only_checks | default(ansible_check_mode) }}"
      register: stored
      ignore_errors: true

    - copy: {dest: results.json, content: "{{ stored.results | to_json }}"}
      check_mode: false
