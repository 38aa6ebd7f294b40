- in_include:
- include_tasks: sure.yml
  when: ansible_uptime_seconds < 10
