- hosts: all
  gather_facts: false
  tasks:
    - include_tasks: odd_name.yml
      loop: "{{ names }}"
      vars:
        folder: /srv/names/{{ item }}
        path: /srv/names/{{ item }}/{{ item }}
