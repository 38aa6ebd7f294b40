# Every task changes an empty host, and none changes a built one.
- hosts: all
  gather_facts: false
  vars:
    top: /srv/built
    ports: {http: 8500, dns: 8600}
  tasks:
    - file: {path: "{{ top }}/{{ item }}", state: directory, owner: app, mode: "u=rwx,g=rx,o="}
      loop: [tar/deep, zip]
    - file: {path: "{{ top }}/tree", state: directory, group: users, mode: g+s}
    - file: {path: "{{ top }}/current", src: tar, state: link}
    - copy: {content: {name: é, ports: "{{ ports }}"}, dest: "{{ top }}/data.json", mode: "0600"}
    - copy: {src: tree, dest: "{{ top }}", group: app, mode: preserve}
    - copy: {src: "{{ top }}/tree/run", dest: "{{ top }}/run", remote_src: true, mode: "4755"}
    - copy: {src: legacy.conf, dest: "{{ top }}/", force: false}
    - template: {src: agent.j2, dest: "{{ top }}/agent.conf", owner: app, validate: "test -s %s"}
    - lineinfile: {path: "{{ top }}/legacy.conf", regexp: ^c=, line: c=3, insertafter: ^a=}
    - blockinfile: {path: "{{ top }}/legacy.conf", block: "one\ntwo\n", prepend_newline: true}
    - replace: {path: "{{ top }}/legacy.conf", regexp: '^a=(1)', replace: 'A=\1'}
    - community.general.ini_file: {path: "{{ top }}/new/app.ini", section: s, option: o, value: 1}
    - assemble: {src: "{{ top }}/tree/conf.d", dest: "{{ top }}/joined", delimiter: "# next"}
    - unarchive: {src: tree.tgz, dest: "{{ top }}/tar", owner: app, group: app}
    - unarchive: {src: tree.zip, dest: "{{ top }}/zip", owner: app, group: app}
    - get_url: {url: "file://{{ top }}/run", dest: "{{ top }}/fetched", mode: "0700"}
    - cron: {name: nightly, job: backup, hour: 3, user: app, cron_file: "{{ top }}/cron"}
    - ansible.posix.sysctl:
        {name: vm.swappiness, value: 1, sysctl_file: "{{ top }}/sysctl.conf", reload: false}
    - yum_repository:
        {name: tools, description: Tools, baseurl: [file:///a, file:///b], reposdir: "{{ top }}"}
    - tags: accounts
      block:
        - group: {name: agent, gid: 4100}
        - user: {name: agent, uid: 4100, group: agent, groups: users, home: "{{ top }}/home"}
        - ansible.posix.authorized_key: {user: agent, key: ssh-ed25519 AAAA, key_options: no-pty}
