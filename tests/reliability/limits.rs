//! Input past a limit gets a refusal that names the limit, in little memory and time.

use std::fs::File;

use crate::support::{BINARY, Ran, Scratch};

/// 2 GB of address space. The time is generous: without its limit, no case here would ever end.
const CONFINED: &str = r#"ulimit -v 2000000 && exec timeout 200 "$@""#;
const PLAY: &str = "- hosts: localhost\n  gather_facts: false\n";

fn confined(scratch: &Scratch, line: &str) -> Ran {
    let mut command = scratch.program("sh");
    command.args(["-c", CONFINED, "sh", BINARY]);
    command.args(line.split(' '));
    // glibc reserves address space for each thread, and there is a thread for each core.
    command.env("TOKIO_WORKER_THREADS", "2");
    scratch.finish(command, "")
}

/// Runs one task, with the variables of `vars.yml` if there is such a file.
fn play(scratch: &Scratch, task: &str) -> Ran {
    let play = format!("{PLAY}  vars_files: [[vars.yml, none.yml]]\n  tasks:\n  - {task}\n");
    scratch.write("play.yml", play).write("none.yml", "");
    confined(scratch, "play play.yml")
}

fn inventory(text: &str) -> Ran {
    confined(
        Scratch::new().write("hosts", text),
        "inventory -i hosts --list",
    )
}

fn lines(count: usize, line: impl Fn(usize) -> String) -> String {
    (0..count).map(|number| line(number) + "\n").collect()
}

#[test]
fn a_huge_file_is_refused_unread() {
    for (file, flags, limit) in [
        ("play.yml", "", "256 MiB"),
        ("big", " -e @big", "256 MiB"),
        ("big", " -i big", "256 MiB"),
        ("big", " --vault-password-file big", "256 MiB"),
        ("group_vars/all.yml", "", "256 MiB"),
        ("ansible.cfg", "", "1 MiB"),
    ] {
        let scratch = Scratch::new();
        scratch.write("play.yml", PLAY).write(file, "");
        let sparse = File::create(scratch.path(file)).unwrap();
        sparse.set_len(8 << 30).unwrap();
        let ran = confined(&scratch, &format!("play play.yml -i a,{flags}"));
        assert_ne!(ran.code, 0);
        ran.says(file).says(&format!("limit of {limit}"));
    }
}

#[test]
fn yaml_cannot_nest_or_expand_without_end() {
    let aliases = lines(12, |level| {
        let below = format!("*a{level}, ").repeat(10);
        format!("- &a{} [{below}]", level + 1)
    });
    for (text, limit) in [
        ("[".repeat(100_000), "limit of 128 levels"),
        (
            "[".repeat(100_000) + &"]".repeat(100_000),
            "limit of 128 levels",
        ),
        ("- ".repeat(100_000), "limit of 128 levels"),
        (format!("- &a0 x\n{aliases}"), "limit of 5000000 values"),
    ] {
        let ran = confined(Scratch::new().write("play.yml", text), "play play.yml");
        ran.exits(4).says(limit);
    }
}

#[test]
fn an_inventory_cannot_expand_without_end() {
    let groups = lines(200, |level| {
        format!("[g{level}]\n[g{}:children]\ng{level}", level + 1)
    });
    let repeated = lines(5000, |group| format!("[g{group}]\nh[0:99999]"));
    for (text, limit) in [
        ("h[0:99999999999]", "limit of 100000 hosts"),
        ("h[0:999][0:999][0:999]", "limit of 100000 hosts"),
        (&repeated, "limit of 500000 names"),
        (&groups, "limit of 128"),
        ("[a:children]\nb\n[b:children]\na", "contain each other"),
    ] {
        inventory(text).exits(1).says(limit).says("hosts:");
    }
}

#[test]
fn a_link_to_a_folder_above_is_not_followed_without_end() {
    let scratch = Scratch::new();
    scratch.write("inventory/hosts", "a");
    std::os::unix::fs::symlink(".", scratch.path("inventory/again")).unwrap();
    let ran = confined(&scratch, "inventory -i inventory --list");
    ran.exits(1).says("limit of 16 levels");
}

#[test]
fn a_file_or_role_that_holds_itself_is_refused() {
    for action in ["include", "import"] {
        for task in [
            format!("{{{action}_tasks: main.yml}}"),
            format!("{{{action}_role: {{name: own}}}}"),
        ] {
            let in_blocks = format!("{}{task}{}", "{block: [".repeat(60), "]}".repeat(60));
            for (body, limit) in [
                (format!("[{task}, {task}]"), "more than 200 deep"),
                (format!("[{in_blocks}]"), "limit of 500 levels"),
            ] {
                let scratch = Scratch::new();
                scratch.write("main.yml", &body);
                scratch.write("roles/own/tasks/main.yml", &body);
                play(&scratch, &task).exits(4).says(limit);
            }
        }
    }
    let scratch = Scratch::new();
    scratch.write("play.yml", "- import_playbook: play.yml");
    confined(&scratch, "play play.yml")
        .exits(4)
        .says("more than 50 deep");
}

#[test]
fn imports_cannot_multiply_without_end() {
    let scratch = Scratch::new();
    for level in 0..40 {
        let next = level + 1;
        let twice = |entry: &str| format!("- {entry}\n- {entry}\n");
        let dependencies = format!("dependencies: [r{next}, r{next}]");
        scratch
            .write(
                &format!("t{level}.yml"),
                twice(&format!("import_tasks: t{next}.yml")),
            )
            .write(
                &format!("p{level}.yml"),
                twice(&format!("import_playbook: p{next}.yml")),
            )
            .write(&format!("roles/r{level}/meta/main.yml"), dependencies);
    }
    scratch.write("t40.yml", "[]").write("p40.yml", PLAY);
    scratch.write("roles/r40/meta/main.yml", "");
    for ran in [
        play(&scratch, "import_tasks: t0.yml"),
        play(&scratch, "import_role: {name: r0}"),
        confined(&scratch, "play p0.yml"),
    ] {
        ran.exits(4).says("limit of 10000");
    }
}

#[test]
fn variables_cannot_recur_or_double_without_end() {
    let doubling = lines(60, |level| {
        format!("a{level}: '{{{{ a{0} }}}}{{{{ a{0} }}}}'", level + 1)
    });
    for (vars, limit) in [
        ("a0: '{{ b }}'\nb: '{{ a0 }}'", "limit of 100 levels"),
        ("a0: '{{ vars.a0 }}'", "limit of 100 levels"),
        (&format!("{doubling}a60: x"), "limit of 128 MiB"),
    ] {
        let ran = play(
            Scratch::new().write("vars.yml", vars),
            "debug: msg={{ a0 }}",
        );
        ran.exits(2).says(limit);
    }
}

#[test]
fn a_loop_is_refused_before_its_first_item() {
    for (items, limit) in [
        ("loop: '{{ range(1000001) }}'", "limit of 1000000 items"),
        ("loop: '{{ range(10 ** 12) }}'", "limit of 2000000 items"),
        ("with_sequence: end=99999999999", "limit of 2000000 items"),
    ] {
        let ran = play(&Scratch::new(), &format!("debug:\n    {items}"));
        ran.exits(2).says(limit).hides("item=");
    }
}

#[test]
fn long_arguments_and_settings_are_read_in_one_pass() {
    let scratch = Scratch::new();
    scratch.write(
        "ansible.cfg",
        format!("[other]\nkey =\n{}", " x\n".repeat(300_000)),
    );
    let task = format!("{{debug: 'msg={}', when: false}}", "{#".repeat(500_000));
    play(&scratch, &task).succeeds();
}
