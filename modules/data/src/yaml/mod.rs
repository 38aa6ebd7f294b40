//! YAML 1.1, as Ansible reads and writes it.
