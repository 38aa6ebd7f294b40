- name: Publish the site, and remove what it no longer has
  ansible.posix.synchronize:
    src: site/
    dest: /var/www/site
    delete: true
    rsync_opts: [--exclude=*.log]

- name: Collect the reports
  ansible.posix.synchronize:
    mode: pull
    src: /var/lib/reports
    dest: collected/{{ inventory_hostname }}
