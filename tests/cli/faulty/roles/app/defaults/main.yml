port: "{{ 80 | in_default }}"
