//! The process that runs `python/plugin_host.py`, and the lines that are exchanged with it.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdin, ChildStdout, Command, Stdio};
use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use gatewright_data::{Error, Value};
use parking_lot::Mutex;
use rustix::process::{Pid, Signal, kill_process};
use serde::Deserialize;
use serde_json::{Value as Json, json};

use super::ansible::Ansible;
use super::wire;
use crate::template::{Answerer, Question, TemplateError};

const EXIT_LIMIT: Duration = Duration::from_secs(2);
const EXIT_POLL: Duration = Duration::from_millis(2);

pub(super) struct Process {
    child: Mutex<Child>,
    pipes: Mutex<(ChildStdin, BufReader<ChildStdout>)>,
    /// The lines that plug-ins have printed, and that have not been reported yet.
    printed: Arc<Mutex<Vec<String>>>,
    listener: JoinHandle<()>,
}

impl Process {
    pub(super) fn start(
        ansible: &Ansible,
        printed: &Arc<Mutex<Vec<String>>>,
    ) -> Result<Self, Error> {
        let cannot_start = |cause: std::io::Error| {
            Error::new(format!(
                "cannot start {}: {cause}",
                ansible.python.display()
            ))
            .remedy("check that `ansible-playbook --version` works")
        };
        let mut child = Command::new(&ansible.python)
            .args(["-c", include_str!("python/plugin_host.py")])
            .args(ansible.package.parent())
            .envs([
                ("ANSIBLE_NOCOLOR", "1"),
                ("ANSIBLE_FORCE_COLOR", "0"),
                ("ANSIBLE_VERBOSITY", "0"),
            ])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .map_err(cannot_start)?;
        let (Some(input), Some(output), Some(errors)) =
            (child.stdin.take(), child.stdout.take(), child.stderr.take())
        else {
            return Err(cannot_start(std::io::ErrorKind::BrokenPipe.into()));
        };
        let lines = Arc::clone(printed);
        let listen = move || {
            for line in BufReader::new(errors).split(b'\n').map_while(Result::ok) {
                lines
                    .lock()
                    .push(String::from_utf8_lossy(&line).into_owned());
            }
        };
        Ok(Self {
            child: Mutex::new(child),
            pipes: Mutex::new((input, BufReader::new(output))),
            printed: Arc::clone(printed),
            listener: std::thread::Builder::new()
                .spawn(listen)
                .map_err(cannot_start)?,
        })
    }

    pub(super) fn is_alive(&self) -> bool {
        matches!(self.child.lock().try_wait(), Ok(None))
    }

    /// Makes a call, and serves its requests until it returns. `answer` may make nested calls.
    pub(super) fn call(
        &self,
        mut message: Json,
        answer: Answerer<'_>,
    ) -> Result<Value, TemplateError> {
        loop {
            let reply = self.exchange(&message).ok_or_else(|| self.crash_error())?;
            if let Some(value) = reply.get("value") {
                let too_large = || Error::new("it gave a number of more than 128 bits").into();
                return wire::decode(value).ok_or_else(too_large);
            }
            if let Some(cause) = reply["error"].as_str() {
                return Err(TemplateError {
                    error: Error::new(cause),
                    undefined: reply["undefined"] == true,
                });
            }
            let question = Question::deserialize(&reply).map_err(|_| self.crash_error())?;
            message = match answer(question) {
                Ok(value) => json!({ "value": wire::encode(&value) }),
                Err(failure) => {
                    json!({ "error": failure.error.message, "undefined": failure.undefined })
                }
            };
        }
    }

    fn exchange(&self, message: &Json) -> Option<Json> {
        let (input, output) = &mut *self.pipes.lock();
        input.write_all(format!("{message}\n").as_bytes()).ok()?;
        let mut line = String::new();
        output.read_line(&mut line).ok()?;
        serde_json::from_str(&line).ok()
    }

    /// Ends a process that no longer follows the protocol, so that the next call starts another.
    fn crash_error(&self) -> Error {
        self.stop();
        let last_line = self.printed.lock().pop().unwrap_or_default();
        let cause = match last_line.trim() {
            "" => String::new(),
            words => format!(": {words}"),
        };
        Error::new(format!(
            "the Python process that runs plug-ins ended{cause}"
        ))
        .remedy("try the plug-in with Ansible, to see whether it works there")
    }

    pub(super) fn stop(&self) {
        let mut child = self.child.lock();
        if matches!(child.try_wait(), Ok(None)) {
            let _gone = kill_process(Pid::from_child(&child), Signal::TERM);
        }
        let start = Instant::now();
        // Wait for its last stderr lines, unless one of its children keeps the pipe open.
        while !self.listener.is_finished() && start.elapsed() < EXIT_LIMIT {
            std::thread::sleep(EXIT_POLL);
        }
        let _gone = child.kill().and_then(|()| child.wait());
    }
}
