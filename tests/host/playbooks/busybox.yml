- hosts: all
  tasks:
    - {shell: "cat; echo $MARK >&2", args: {stdin: in}, environment: {MARK: a b}, register: shell}
    - {script: echo.sh 'one word', register: script}
    - {command: echo later, async: 60, poll: 1, register: job}
    - {raw: echo raw, register: raw}
    - {tempfile: {state: directory}, register: temporary}
    - {file: {path: "{{ temporary.path }}/f", state: touch, modification_time: "200109090146.40"}}
    - {find: {paths: "{{ temporary.path }}", age: 1w}, register: old}
    - name: Two links that lead nowhere, to names of which the working folder has one
      shell: ln -s gw-missing lost && ln -s gw-bystander astray && umask 022 && touch ~/gw-bystander
      args: {chdir: "{{ temporary.path }}"}
    - {file: {path: "{{ temporary.path }}/lost", state: directory}, register: followed}
    - file: {path: "{{ temporary.path }}", recurse: true, mode: "0700"}
    - {stat: {path: ~/gw-bystander}, register: bystander}
    - getent: {database: passwd, key: app}
    - wait_for: {port: "{{ ansible_port }}", search_regex: OpenSSH, timeout: 60}
    - wait_for: {path: "{{ temporary.path }}/f", timeout: 60}
    - wait_for_connection:
    - {systemd: {name: agent, state: started}, register: unit, ignore_errors: true}
    - {apt: {name: unzip}, register: package, ignore_errors: true}
    - assert:
        that:
          - ansible_hostname == 'minimal' and ansible_user_id == 'root' and ansible_memtotal_mb > 0
          - ansible_lo.ipv4.address == '127.0.0.1' and ansible_date_time.epoch | int > 0
          - shell.stdout == 'in' and shell.stderr == 'a b' and job.stdout == 'later'
          - script.stdout_lines == ['one word'] and raw.stdout_lines == ['raw']
          - followed.path == temporary.path ~ '/gw-missing' and bystander.stat.mode == '0644'
          - old.matched == 1 and getent_passwd.app[1] == '2007'
          - "'no `systemctl`' in unit.msg and 'no `dpkg-query`' in package.msg"
