- name: Nobody
  hosts: nosuch

- name: Every kind of line
  hosts: a
  gather_facts: false
  tasks:
    - command: echo hi
      delegate_to: b
      notify: a handler
    - debug:
        msg: [1, é, {b: 1, a: {}}, []]
    - debug:
        var: item
      loop: [1, {k: v}]
    - assert:
        that: true
    - fail:
        msg: not {{ item }}
      loop: [1, 2]
      when: item != 2
      ignore_errors: true
    - ping:
      when: false
      loop: [1]
    - copy:
        content: "a\n{{ item }}"
        dest: ./file
      loop: [1, 2]
    - ping:
      until: false
      retries: 1
      delay: 0
      ignore_errors: true
    - include_tasks: included.yml
      loop: [1]
    - fail:
      no_log: true
      loop: [1]
      ignore_errors: true
    - meta: flush_handlers
    - name: The end
      fail:
        msg: "{{ 1 + 1 }} is too many"
  handlers:
    - name: a handler
      ping:
