- file: {path: "{{ folder }}", state: directory, mode: "0750"}
- copy: {dest: "{{ path }}", content: "old\n", force: false, validate: "test -s %s"}
- replace: {path: "{{ path }}", regexp: old, replace: new, backup: true}
- lineinfile: {path: "{{ path }}", line: added, owner: app}
- file: {path: "{{ folder }}/link", src: "{{ item }}", state: link}
- {stat: {path: "{{ folder }}/link"}, register: link}
- {stat: {path: "{{ path }}"}, register: file}
- {slurp: {src: "{{ path }}"}, register: read}
- {find: {paths: ["{{ folder }}"], excludes: "*~", get_checksum: true}, register: found}
- command: {argv: [ls, "{{ path }}"], chdir: "{{ folder }}"}
  changed_when: false
- assert:
    that:
      - link.stat.lnk_target == item and link.stat.lnk_source == path
      - file.stat.checksum == read.content | b64decode | hash('sha1')
      - found.matched == 1 and found.files[0].path == path
      - found.files[0].checksum == file.stat.checksum
