package: "{{ 1 | in_included_variable }}"
