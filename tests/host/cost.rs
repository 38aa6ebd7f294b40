//! What a task costs the host, counted in the programs that it starts.

use crate::support::Scratch;

const UTILITIES: [&str; 8] = [
    "cat", "cut", "getent", "head", "id", "readlink", "sha1sum", "stat",
];

const PLAY: &str = "
- hosts: localhost
  gather_facts: false
  environment: {PATH: '{{ playbook_dir }}/counted:/usr/bin:/bin'}
  tasks:
    - file: {path: out, state: directory, mode: '0750', owner: root, group: root}
    - copy: {dest: out/copied, content: text, mode: '0640', owner: root}
    - template: {src: agent.j2, dest: out/rendered}
    - lineinfile: {path: out/edited, line: A=1, create: true}
";

#[test]
fn a_small_file_that_is_right_costs_one_program() {
    let scratch = Scratch::new();
    let log = scratch.path("started");
    for name in UTILITIES {
        let log = log.display();
        let counter =
            format!("#!/bin/sh\necho {name} >>'{log}'\nPATH=/usr/bin:/bin exec {name} \"$@\"\n");
        scratch.write_executable(&format!("counted/{name}"), &counter);
    }
    scratch.write("agent.j2", "{{ 1 + 1 }}\n");
    scratch.play(PLAY, "").succeeds();

    scratch.write("started", "");
    let converged = scratch.play(PLAY, "").succeeds();
    assert_eq!(converged.recap("localhost", "changed"), 0);
    assert_eq!(scratch.read("started"), "stat\n".repeat(4));
}
