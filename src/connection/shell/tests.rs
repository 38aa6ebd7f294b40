//! The protocol against real shells, each with the utilities that go with it.

use std::path::Path;
use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;

use gatewright_api::host::{Output, Request, Response, Role};
use proptest::prelude::*;
use proptest::test_runner::{RngSeed, TestRunner};

use super::*;
use crate::connection::channel::Pipes;
use crate::connection::process::Supervisor;

const SHELLS: [&str; 3] = ["dash", "bash", "busybox"];

pub(super) fn seeded(cases: u32) -> ProptestConfig {
    ProptestConfig {
        cases,
        rng_seed: RngSeed::Fixed(7),
        failure_persistence: None,
        ..ProptestConfig::default()
    }
}

struct Bench {
    runtime: tokio::runtime::Runtime,
    supervisor: Supervisor,
    folder: tempfile::TempDir,
    name: &'static str,
}

fn each_shell(test: impl Fn(&Bench, Shell)) {
    for name in SHELLS {
        println!("on {name}");
        let bench = Bench {
            runtime: tokio::runtime::Runtime::new().unwrap(),
            supervisor: Supervisor::default(),
            folder: tempfile::tempdir().unwrap(),
            name,
        };
        test(&bench, bench.runtime.block_on(bench.start()));
    }
}

impl Shell {
    async fn run(
        &mut self,
        script: Script,
        environment: &Environment,
        frame: Frame,
    ) -> Result<Output> {
        let role = match frame {
            Frame::Direct => Role::Change,
            Frame::Relayed => Role::Command,
        };
        let (requests, mut responses) = (vec![(Request { script, role }, environment)], Vec::new());
        self.exchange(requests, None, &mut responses).await?;
        Ok(responses.remove(0).into_output().unwrap())
    }
}

impl Bench {
    fn exchange(&self, shell: &mut Shell, steps: Vec<(Role, Script)>) -> Vec<Response> {
        let (environment, mut responses) = (Environment::new(), Vec::new());
        let request = |(role, script)| (Request { script, role }, &environment);
        let requests = steps.into_iter().map(request).collect();
        let exchange = shell.exchange(requests, None, &mut responses);
        self.within_limit(exchange).unwrap();
        responses
    }

    fn path(&self, name: &str) -> String {
        self.folder.path().join(name).display().to_string()
    }

    async fn start(&self) -> Shell {
        let mut command = tokio::process::Command::new(self.name);
        match self.name {
            // A multibyte locale is where bash's `read` is most likely to lose a byte.
            "bash" => command.arg("--posix").env("LC_ALL", "C.UTF-8"),
            "busybox" => command.arg("sh"),
            _ => &mut command,
        };
        let token = Token::new();
        let mut starter = token.starter(false);
        if self.name == "busybox" {
            let applets = self.path("");
            starter = format!("busybox --install -s {applets}; PATH={applets}; {starter}");
        }
        let mut child = (command.args(["-c", &starter]).stdin(Stdio::piped()))
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        let mut channel = Channel {
            pipes: Pipes::of(&mut child).unwrap(),
            process: Arc::new(self.supervisor.adopt(child, ())),
            is_terminal: false,
            is_remote: false,
            slot: None,
        };
        channel.expect(&token).await.unwrap();
        let bootstrap = Bootstrap::new();
        channel.send(&bootstrap.line).await;
        Shell::start(channel, bootstrap).await.unwrap()
    }

    fn try_run(&self, shell: &mut Shell, script: Script, frame: Frame) -> Result<Output> {
        let environment = Environment::new();
        self.within_limit(shell.run(script, &environment, frame))
    }

    fn run(&self, shell: &mut Shell, text: &'static str, frame: Frame) -> Output {
        self.try_run(shell, Script::new(text), frame).unwrap()
    }

    fn within_limit<T>(&self, work: impl Future<Output = T>) -> T {
        let limited = async { timeout(Duration::from_secs(60), work).await };
        self.runtime.block_on(limited).expect("the shell hangs")
    }
}

/// Any bytes, with those that mean something to a shell far more often than by chance.
fn awkward_bytes(longest: usize) -> impl Strategy<Value = Vec<u8>> {
    let special = prop::sample::select(b"\0\x01\n\r '\"\\$`%*#;\x7f\x81\x88\xc3\xf0".to_vec());
    prop::collection::vec(prop_oneof![any::<u8>(), special], 0..longest)
}

fn without_nul(mut bytes: Vec<u8>) -> Vec<u8> {
    bytes.retain(|byte| *byte != 0);
    bytes
}

#[test]
fn any_bytes_arrive_unchanged_as_arguments_environment_input_and_files() {
    const ECHO: &str = r#"file=$1; shift; printf '%s\000' "$VALUE" "$@" >&2; tee "$file""#;
    let inputs = prop_oneof![
        awkward_bytes(200).prop_map(without_nul),
        awkward_bytes(200),
        (awkward_bytes(200), 1..400_usize).prop_map(|(piece, times)| piece.repeat(times))
    ];
    let arguments = prop::collection::vec(awkward_bytes(30).prop_map(without_nul), 0..4);
    let frames = prop::sample::select(vec![Frame::Direct, Frame::Relayed]);
    let cases = (arguments, "[^\0]{0,20}", inputs, any::<bool>(), frames);
    each_shell(|bench, shell| {
        let shell = std::cell::RefCell::new(shell);
        let file = bench.path("content");
        let outcome = TestRunner::new(seeded(150)).run(&cases, |case| {
            let (arguments, value, input, is_streamed, frame) = case;
            let script = Script::new(ECHO).arg(&file).args(&arguments);
            let script = if is_streamed {
                let reader = Box::new(std::io::Cursor::new(input.clone()));
                script.stream(input.len() as u64, reader)
            } else {
                script.input(input.clone())
            };
            let environment = Environment::from([("VALUE".to_owned(), value.clone())]);
            let mut shell = shell.borrow_mut();
            let output = bench.within_limit(shell.run(script, &environment, frame));
            let output = output.unwrap();

            let words = [vec![value.into_bytes()], arguments, vec![Vec::new()]].concat();
            prop_assert_eq!(output.stderr, words.join(&0));
            prop_assert_eq!(&output.stdout, &input);
            prop_assert_eq!(std::fs::read(&file).unwrap(), input);
            prop_assert_eq!(output.code, 0);
            Ok(())
        });
        outcome.unwrap();
    });
}

fn printed(stdout: impl Into<Vec<u8>>) -> Output {
    Output {
        stdout: stdout.into(),
        ..Output::default()
    }
}

#[test]
fn steps_that_are_sent_together_each_get_their_own_input() {
    let inputs = [0, 10, 3000, 1, 200_000, 70_000].map(|size| vec![0_u8; size]);
    each_shell(|bench, mut shell| {
        for role in [Role::Change, Role::Command] {
            let step = |input: &Vec<u8>| (role.clone(), Script::new("cat").input(input.clone()));
            let responses = bench.exchange(&mut shell, inputs.iter().map(step).collect());
            assert_eq!(responses, inputs.clone().map(printed).map(Response::Ran));
        }
    });
}

#[test]
fn a_check_that_fails_skips_the_remaining_changes_of_its_exchange_only() {
    each_shell(|bench, mut shell| {
        let file = bench.path("file");
        std::fs::write(&file, b"a\0").unwrap();
        let read = || Script::program(["cat", &file]);
        let check = |seen: &[u8]| (Role::Check(Arc::new(printed(seen))), read());
        let append = |text: &str| Script::new(r#"cat >>"$1""#).arg(&file).input(text);
        let steps = vec![
            check(b"a\0"),
            (Role::Change, append("b")),
            check(b"a\0"),
            (Role::Change, append(&"c".repeat(5000))),
            (Role::Command, append("d")),
            check(b"a\0b"),
            (Role::Read, read()),
        ];
        let expected = [
            Response::Unchanged,
            Response::Ran(Output::default()),
            Response::Ran(printed(b"a\0b")),
            Response::Skipped,
            Response::Skipped,
            Response::Unchanged,
            Response::Ran(printed(b"a\0b")),
        ];
        assert_eq!(bench.exchange(&mut shell, steps), expected);

        bench.exchange(&mut shell, vec![(Role::Change, append("e"))]);
        assert_eq!(std::fs::read(&file).unwrap(), b"a\0be");
    });
}

#[test]
fn a_check_tells_short_and_long_outputs_from_nearly_the_same() {
    each_shell(|bench, mut shell| {
        let file = bench.path("file");
        for times in [1, 500] {
            let content = b"\0* '\xff\n\n".repeat(times);
            std::fs::write(&file, &content).unwrap();
            let check = |seen: &[u8]| {
                let role = Role::Check(Arc::new(printed(seen)));
                (role, Script::program(["cat", &file]))
            };
            let steps = vec![check(&content), check(&content[..content.len() - 1])];
            let expected = [Response::Unchanged, Response::Ran(printed(content))];
            assert_eq!(bench.exchange(&mut shell, steps), expected);
        }
    });
}

#[test]
fn no_step_disturbs_the_next() {
    const STATE: &str = r#"echo "$PWD $(umask) ${LEFT:-unset}""#;
    let steps = [
        ("cd /; umask 077; export LEFT=over; exec >/dev/null 2>&1", 0),
        ("cat", 0),
        ("if true; then (echo", 2),
        ("set -e; false; exit 9", 1),
        ("exit 255", 255),
        ("exec sh -c 'kill -9 $$'", 137),
    ];
    each_shell(|bench, mut shell| {
        let before = bench.run(&mut shell, STATE, Frame::Direct);
        for frame in [Frame::Direct, Frame::Relayed] {
            for (text, code) in steps {
                let got = bench.run(&mut shell, text, frame).code;
                // bash's code for a syntax error in `eval` depends on its version.
                assert!(got == code || (code, got) == (2, 1), "{text}: {got}");
                assert_eq!(bench.run(&mut shell, STATE, frame), before, "{text}");
            }
            let unread = Script::new("true").input("echo leaked\n".repeat(20_000));
            let output = bench.try_run(&mut shell, unread, frame).unwrap();
            assert_eq!(output, Output::default());
            assert_eq!(bench.run(&mut shell, STATE, frame), before);
        }
    });
}

#[test]
fn a_child_that_holds_the_output_is_neither_awaited_nor_heard_later() {
    const LEAVE: &str = r#"
        (trap '' PIPE; until [ -e "$1" ]; do sleep 0.02; done; echo late; echo late >&2; : >"$2") &
        echo early"#;
    const WAKE: &str = r#": >"$1"; until [ -e "$2" ]; do sleep 0.02; done; echo next"#;
    each_shell(|bench, mut shell| {
        for (text, expected) in [(LEAVE, "early\n"), (WAKE, "next\n")] {
            let script = Script::new(text).args([bench.path("go"), bench.path("done")]);
            let output = bench.try_run(&mut shell, script, Frame::Relayed).unwrap();
            assert_eq!(output.stdout_text() + &output.stderr_text(), expected);
        }
    });
}

#[test]
fn a_program_that_lists_processes_or_kills_its_parent_still_gets_a_reply() {
    each_shell(|bench, mut shell| {
        let listing = bench.run(&mut shell, "ps -A -o args; echo end", Frame::Relayed);
        assert!(listing.stdout_text().ends_with("end\n"));
        let killer = bench.run(&mut shell, "exec sh -c 'kill -9 $PPID'", Frame::Relayed);
        assert!(killer.code == 137 || killer.succeeded());
        assert_eq!(
            bench.run(&mut shell, "echo a", Frame::Direct).stdout,
            b"a\n"
        );
    });
}

fn is_running(pid: &str) -> bool {
    let state = std::fs::read_to_string(format!("/proc/{}/stat", pid.trim()));
    state.is_ok_and(|state| !state.contains(") Z "))
}

impl Bench {
    /// Drops the shell `delay` after `script` has written to `pid_file`, and waits for the end of
    /// each process that is listed there.
    fn give_up(&self, mut shell: Shell, script: Script, pid_file: &str, delay: Duration) {
        let pause = || tokio::time::sleep(Duration::from_millis(10));
        let listed = || std::fs::read_to_string(pid_file).unwrap_or_default();
        let environment = Environment::new();
        self.within_limit(async {
            let has_started = async {
                while listed().is_empty() {
                    pause().await;
                }
                tokio::time::sleep(delay).await;
            };
            tokio::select! {
                _ = shell.run(script, &environment, Frame::Relayed) => panic!("it ended"),
                () = has_started => {}
            }
            drop(shell);
            self.supervisor.settle().await;
            while listed().lines().any(is_running) {
                pause().await;
            }
        });
    }
}

#[test]
fn a_dropped_step_is_stopped_and_an_earlier_daemon_is_not() {
    const DAEMON: &str = "sleep 90 >/dev/null 2>&1 & echo $!";
    const STUBBORN: &str = r#"sh -c 'trap "" TERM; echo $$ >"$1"; exec sleep 90' sh "$1"; : >"$2""#;
    each_shell(|bench, mut shell| {
        let [step, finished] = ["step", "finished"].map(|name| bench.path(name));
        let daemon = bench.run(&mut shell, DAEMON, Frame::Relayed).stdout_text();

        let unread_input = vec![b'x'; 1 << 20];
        let script = (Script::new(STUBBORN).args([&step, &finished])).input(unread_input);
        // The input must be on its way before the channel is closed behind it.
        bench.give_up(shell, script, &step, Duration::from_millis(500));

        assert!(!Path::new(&finished).exists());
        assert!(is_running(&daemon));
        let pid = rustix::process::Pid::from_raw(daemon.trim().parse().unwrap()).unwrap();
        rustix::process::kill_process(pid, rustix::process::Signal::KILL).unwrap();
    });
}

#[test]
fn a_child_that_is_born_while_its_step_is_being_stopped_ends_too() {
    const BREEDER: &str = r#"while :; do sleep 90 & echo $! >>"$1"; sleep 0.002; done"#;
    each_shell(|bench, shell| {
        let children = bench.path("children");
        let script = Script::new(BREEDER).arg(&children);
        bench.give_up(shell, script, &children, Duration::ZERO);
    });
}

#[test]
fn a_command_that_starts_after_the_signal_does_not_cost_a_step_its_clean_up() {
    const LATE: &str = r#"trap '' PIPE; trap 'sleep 90; : >"$2"; exit' TERM
        echo $$ >"$1"; while :; do sleep 1; done"#;
    each_shell(|bench, shell| {
        let [step, cleaned] = ["step", "cleaned"].map(|name| bench.path(name));
        let script = Script::program(["sh", "-c", LATE, "sh", &step, &cleaned]);
        bench.give_up(shell, script, &step, Duration::ZERO);
        assert!(Path::new(&cleaned).exists());
    });
}

#[test]
fn a_source_that_is_shorter_than_promised_fails_the_step() {
    each_shell(|bench, mut shell| {
        let script = Script::new("cat").stream(10, Box::new(&b"short"[..]));
        let failure = bench.try_run(&mut shell, script, Frame::Direct);
        assert!(failure.unwrap_err().to_string().contains("shorter than 10"));
    });
}

#[test]
fn a_shell_that_leaves_ends_with_code_0() {
    each_shell(|bench, shell| {
        let process = Arc::clone(&shell.channel.process);
        bench.within_limit(shell.exit());
        assert_eq!(bench.within_limit(process.exit_code()), 0);
    });
}
