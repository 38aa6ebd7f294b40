- hosts: localhost
  gather_facts: false
  tasks:
    - name: In a loop
      consul_token: {description: "job {{ item }}"}
      loop: "{{ range(100) | list }}"

    - name: Each in a task of its own
      include_tasks: one_token.yml
      loop: "{{ range(100, 200) | list }}"
