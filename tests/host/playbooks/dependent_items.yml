# Loops whose items depend on earlier ones. With a `limit` other than 0, the items run one by one.
- hosts: all
  gather_facts: false
  timeout: "{{ limit }}"
  ignore_errors: true
  tasks:
    - file: {path: "{{ top }}", state: absent}
    - name: Parents, removal and a repeated path
      file: {path: "{{ top }}/{{ item.0 }}", state: "{{ item.1 }}", mode: "{{ item.2 | default(omit) }}"}
      loop:
        - [a/b, directory, "0750"]
        - [a/c, directory, "0700"]
        - [a, directory, "0750"]
        - [a/b/f, touch]
        - [a/b/f, directory]
        - [a/b/f, file, "0600"]
        - [a/b, absent]
        - [a/b/f, absent]
        - [a/b/f, file]
        - [a/c, directory, "0700"]
      register: folders
    - name: Links that earlier items make
      file: {path: "{{ top }}/{{ item.0 }}", state: "{{ item.1 }}", src: "{{ item.2 | default(omit) }}"}
      loop:
        - [real, directory]
        - [alias, link, real]
        - [alias/inner, directory]
        - [real/inner, directory]
        - [real/one, touch]
        - [real/two, hard, "{{ top }}/alias/one"]
      register: links
    - name: One file under several names
      file: {path: "{{ top }}/{{ item.0 }}", mode: "{{ item.1 }}"}
      loop: [[real/one, "0600"], [real/two, "0600"], [alias/two, "0644"], [alias/one, "0644"]]
      register: modes
    - name: Content that goes back to what it was
      copy:
        dest: "{{ top }}/{{ item.0 }}"
        content: "{{ item.1 * item.2 | default(1) }}"
        validate: "{{ item.3 | default(omit) }}"
      loop:
        - [real/text, "first\n"]
        - [alias/text, "é", 5000]
        - [real/text, "first\n"]
        - [missing/text, lost]
        - [real/large, x, 1100000]
        - [alias/large, x, 1100000]
        - [real/refused, "no\n", 1, "grep -q yes %s"]
        - [real/accepted, "yes\n", 1000, "grep -q yes %s"]
        - [real/included, "yes\n", 1, "grep -q yes %s {{ top }}/real/accepted"]
        - [alias/text, "first\n"]
      register: copies
    - name: Edits of one file
      lineinfile: {path: "{{ top }}/{{ item.0 }}", regexp: "^{{ item.1[0] }}", line: "{{ item.1 }}", create: true}
      loop: [[real/env, A=1], [real/env, B=1], [alias/env, A=2], [real/env, A=2], [alias/env, C=1], [real/env, A=1]]
      register: edits
    - name: A condition on the result so far
      copy: {dest: "{{ top }}/real/{{ item }}", content: "first\n"}
      loop: [text, new, newer]
      when: conditions is not defined or conditions is not changed
      register: conditions
    - name: A template that reads the result so far
      template: {src: previous.j2, dest: "{{ top }}/real/{{ item }}"}
      loop: [plain, reads, reads-too]
      register: templates
    - name: The same path in the next task
      file: {path: "{{ top }}/real/{{ item }}", state: absent}
      loop: [new, newer]
      register: removals
    - name: More items than one exchange takes
      copy: {dest: "{{ top }}/a/{{ item % 70 }}", content: "{{ item % 70 }}\n", owner: "{{ 'root' if item else 'nobody-here' }}"}
      loop: "{{ range(75) }}"
      register: many
    - name: Read it all back
      slurp: {src: "{{ top }}/real/{{ item }}"}
      loop: [env, plain, reads, reads-too, new]
      register: contents
    - copy:
        dest: "{{ playbook_dir }}/results.json"
        content: "{{ dict(names | zip(query('vars', *names) | map(attribute='results'))) | to_json }}"
      vars:
        names: [folders, links, modes, copies, edits, conditions, templates, removals, many, contents]
        ansible_become: false
      delegate_to: localhost
