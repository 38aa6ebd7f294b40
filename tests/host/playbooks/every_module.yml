# One task for each host module, with work to do. Run only in check mode, by ../unchanged.sh.
- hosts: localhost
  gather_facts: false
  vars:
    new: "{{ work }}/new"
    old: "{{ work }}/file"
  tasks:
    - {name: command, command: "touch {{ new }}", args: {creates: "{{ new }}"}}
    - {name: shell, shell: "rm {{ old }}", args: {removes: "{{ old }}"}}
    - {name: raw, raw: "touch {{ new }}"}
    - {name: script, script: echo.sh, args: {creates: "{{ new }}"}}
    - {name: async_status, async_status: {jid: none, mode: cleanup}, ignore_errors: true}
    - {name: file, file: {path: "{{ old }}", state: absent}}
    - {name: copy, copy: {src: "{{ work }}/parts", dest: "{{ new }}"}}
    - {name: template, template: {src: "{{ work }}/agent.j2", dest: "{{ old }}", mode: "0600"}}
    - {name: assemble, assemble: {src: "{{ work }}/parts", dest: "{{ new }}"}}
    - {name: unarchive, unarchive: {src: "{{ work }}/parts.zip", dest: "{{ work }}/out"}}
    - {name: synchronize, synchronize: {src: "{{ work }}/parts", dest: "{{ work }}/out"}}
    - {name: lineinfile, lineinfile: {path: "{{ old }}", line: new, backup: true}}
    - {name: blockinfile, blockinfile: {path: "{{ new }}/file", block: new, create: true}}
    - {name: replace, replace: {path: "{{ old }}", regexp: old}}
    - {name: ini_file, ini_file: {path: "{{ new }}", section: s, option: o, value: v}}
    - {name: stat, stat: {path: "{{ old }}"}}
    - {name: slurp, slurp: {src: "{{ old }}"}}
    - {name: find, find: {paths: "{{ work }}"}}
    - {name: fetch, fetch: {src: "{{ old }}", dest: "{{ new }}"}}
    - {name: tempfile, tempfile: {path: "{{ work }}"}}
    - {name: get_url, get_url: {url: "file://{{ old }}", dest: "{{ new }}"}}
    - {name: uri, uri: {url: "file://{{ old }}", dest: "{{ new }}"}}
    - {name: wait_for, wait_for: {path: "{{ old }}"}}
    - {name: wait_for_connection, wait_for_connection: {}}
    - {name: setup, setup: {}}
    - {name: ping, ping: {}}
    - {name: pause, pause: {seconds: 1}}
    - name: reboot
      reboot: {reboot_command: /bin/false}
      ignore_errors: true
    - {name: getent, getent: {database: passwd, key: root}}
    - {name: group, group: {name: gw-new}}
    - {name: user, user: {name: gw-new, groups: gw-new, generate_ssh_key: true}}
    - {name: authorized_key, authorized_key: {user: gw-new, key: ssh-ed25519 AAAA}}
    - {name: cron, cron: {name: new, job: "true", user: nobody, backup: true}}
    - {name: sysctl, sysctl: {name: net.ipv4.ip_default_ttl, value: 33, sysctl_set: true}}
    - {name: hostname, hostname: {name: gw-new, use: alpine}}
    - {name: timezone, timezone: {name: Pacific/Chatham}}
    - {name: mount, mount: {path: "{{ new }}", src: tmpfs, fstype: tmpfs, state: mounted}}
    - {name: modprobe, modprobe: {name: gw-new, persistent: present}}
    - {name: pam_limits, pam_limits: {domain: gw-new, limit_type: soft, limit_item: core, value: 0}}
    - {name: capabilities, capabilities: {path: "{{ old }}", capability: cap_ipc_lock+ep}}
    - {name: known_hosts, known_hosts: {name: new, key: new ssh-ed25519 AAAA}}
    - {name: deb822_repository, deb822_repository: {name: new, uris: "file:{{ work }}", suites: ./}}
    - {name: iptables, iptables: {chain: INPUT, jump: DROP}}
    - {name: service, service: {name: agent, state: started, use: systemd}}
    - {name: systemd_service, systemd_service: {name: agent, enabled: true, daemon_reload: true}}
    - {name: service_facts, service_facts: {}}
    - {name: package_facts, package_facts: {manager: apt}}
    - {name: package, package: {name: gw-new, use: dnf}}
    - {name: apt, apt: {deb: "{{ work }}/new.deb", update_cache: true}}
    - {name: apt_key, apt_key: {id: 0123456789ABCDEF, file: "{{ old }}"}}
    - {name: apt_repository, apt_repository: {repo: "deb file:{{ work }} ./"}}
    - {name: dnf, dnf: {name: gw-new, update_cache: true}}
    - {name: yum_repository, yum_repository: {name: new, description: New, baseurl: file:///new}}
    - {name: pip, pip: {name: gw-new, executable: pip3}}
