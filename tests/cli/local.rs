//! Tasks that run on the controller.

use crate::support::Scratch;

/// A task with `environment` goes through a shell, and one without does not.
#[test]
fn a_command_has_the_same_result_with_and_without_a_shell_before_it() {
    let scratch = Scratch::new();
    scratch.write_executable("no-first-line", "echo read by a shell\n");
    scratch.write("not-executable", "#!/bin/sh\n");
    let playbook = r#"
- hosts: localhost
  gather_facts: false
  vars:
    commands: [printenv PWD, cat, ./no-first-line, ./not-executable, no-such-program, "sh -c 'kill $$'"]
  tasks:
    - {command: "{{ commands[index | int] }} stdin=text", register: direct, ignore_errors: true}
    - {command: "{{ commands[index | int] }} stdin=text", register: by_shell, ignore_errors: true, environment: {A: b}}
    - assert: {that: [direct.rc == by_shell.rc, direct.stdout == by_shell.stdout, direct.msg | d == by_shell.msg | d]}
    - debug: {msg: "got {{ direct.rc }} {{ direct.stdout | basename }}."}
"#;
    let results = ["0 work", "0 text", "0 read by a shell", "13 ", "2 ", "143 "];
    for (index, result) in results.iter().enumerate() {
        let ran = scratch.play(playbook, &format!("-e index={index}"));
        ran.succeeds().says(&format!("got {result}."));
    }
}

#[test]
fn many_hosts_each_get_their_own_result_of_a_built_in_action_in_order() {
    let scratch = Scratch::new();
    scratch.write("hosts", "h[001:101] ansible_connection=local\n");
    let playbook = "
- hosts: all
  gather_facts: false
  tasks:
    - assert: {that: inventory_hostname != 'h050', quiet: true}
    - debug: {msg: 'I am {{ inventory_hostname }}'}
";
    let ran = scratch.play(playbook, "-i hosts --forks 3").exits(2);
    let named = ran.stdout.split("I am h").skip(1).map(|rest| &rest[..3]);
    let others = (1..=101).filter(|number| *number != 50);
    assert_eq!(
        Vec::from_iter(named),
        Vec::from_iter(others.map(|number| format!("{number:03}")))
    );
}
