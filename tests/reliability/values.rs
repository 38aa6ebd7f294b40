//! Values that are shared or reused read as fresh ones, and a long output takes little memory.

use crate::support::{BINARY, Ran, Scratch};

/// `addresses` is costly enough to be reused.
const DERIVED: &str = "
- hosts: all
  gather_facts: false
  vars:
    addresses: >-
      {%- for _ in range(300) %}{% endfor -%}
      {{ hostvars | sort | map('extract', hostvars) | map(attribute='address', default='-') | join }}
    named: >-
      {%- for _ in range(300) %}{% endfor -%}
      {{ groups.all | map('extract', hostvars, 'ansible_facts') | map(attribute='name', default='-') | join }}
    own: '{% for _ in range(300) %}{% endfor %}{{ inventory_hostname ~ item ~ total | default(0) }}'
  tasks:
    - assert: {that: [addresses == '--', named == '--']}
    - set_fact: {address: '{{ inventory_hostname | upper }}'}
    - assert: {that: [addresses == 'AB', named == '--']}
    - set_fact: {name: n, cacheable: true}
    - assert: {that: named == 'nn'}
    - meta: clear_facts
    - assert: {that: named == '--'}
    - add_host: {name: c, address: C}
    - assert: {that: addresses == 'ABC'}
    - set_fact: {total: '{{ own }}'}
      loop: [1, 1, 2]
    - assert:
        that: total == 'X2X1X10' | replace('X', inventory_hostname)
";

#[test]
fn a_derived_variable_follows_every_change_of_what_it_reads() {
    let ran = Scratch::new().play(DERIVED, "-i a,b, -c local").succeeds();
    assert_eq!(ran.recap("b", "failed"), 0);
}

const LINES: usize = 2_500_000;
/// Of data, in KiB. The lines as a list of values, or of JSON strings, would take twice this.
const MEMORY_LIMIT: usize = 128 << 10;

/// Runs tasks after one that prints 5 MB of short lines, and gives the end of the report.
fn after_short_lines(exit_code: u8, tasks: &str, flags: &str) -> Ran {
    let scratch = Scratch::new().env("TOKIO_WORKER_THREADS", "1");
    let playbook = format!(
        "- hosts: localhost\n  gather_facts: false\n  tasks:\n  \
         - {{shell: 'yes | head -n {LINES}; exit {exit_code}', register: out}}\n  {tasks}"
    );
    scratch.write("play.yml", playbook);
    let line = format!(
        r#"ulimit -d {MEMORY_LIMIT}; "$0" play play.yml {flags} >report; code=$?
        tr -cd y <report | wc -c; tail -c 2000 report; exit $code"#
    );
    let mut command = scratch.program("sh");
    command.args(["-c", &line, BINARY]);
    scratch.finish(command, "")
}

#[test]
fn millions_of_lines_are_read_without_a_list_of_them() {
    let tasks = format!(
        "- assert: {{that: [out.stdout_lines | length == {LINES}, out.stdout_lines | last == 'y']}}"
    );
    after_short_lines(0, &tasks, "").succeeds();
    let copied = after_short_lines(0, "- debug: {var: out.stdout_lines}", "");
    copied.exits(2).says("limit of 2000000 items");
}

#[test]
fn millions_of_lines_are_reported_without_a_list_of_them() {
    for flags in ["--junit junit.xml", "--output json"] {
        let ran = after_short_lines(1, "", flags).exits(2);
        let count: usize = ran.stdout.lines().next().unwrap().trim().parse().unwrap();
        assert!(count >= 2 * LINES, "{flags}: {count}");
    }
}
