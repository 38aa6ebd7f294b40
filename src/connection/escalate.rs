//! `become`: turns a fresh channel into one that runs as another user.

use std::time::Duration;

use gatewright_api::Failure;
use gatewright_data::shell;
use tokio::time::timeout;

use super::channel::{Channel, Token, last_lines};
use super::endpoint::{Escalation, Method};

const TIME_LIMIT: Duration = Duration::from_secs(60);
/// Text that only looks like a prompt is followed by more within this time.
const PROMPT_PAUSE: Duration = Duration::from_millis(50);

pub(super) enum EscalationError {
    /// The same may succeed on a channel with a terminal.
    WantsTerminal,
    Failed(Failure),
}

enum Response {
    Ready,
    Prompt,
    Ended,
}

/// One try at an [`Escalation`], after which the new user's shell gets `next_line`.
pub(super) struct Attempt<'a> {
    escalation: &'a Escalation,
    is_terminal: bool,
    next_line: &'a [u8],
    start: Token,
    ready: Token,
    prompt: Token,
}

impl<'a> Attempt<'a> {
    pub(super) fn new(escalation: &'a Escalation, is_terminal: bool, next_line: &'a [u8]) -> Self {
        Self {
            escalation,
            is_terminal,
            next_line,
            start: Token::new(),
            ready: Token::new(),
            prompt: Token::new(),
        }
    }

    fn sends_ahead(&self) -> bool {
        !self.is_terminal && self.escalation.leaves_input_alone()
    }

    /// The channel's first input.
    pub(super) fn opening(&self) -> Vec<u8> {
        let starter = self.ready.starter(self.is_terminal);
        let command = shell::join(self.escalation.command(&starter, &self.prompt));
        let mark = self.start.echo();
        let mut lines = format!("{mark}; {mark} >&2; exec {command}\n").into_bytes();
        if self.sends_ahead() {
            lines.extend(self.next_line);
        }
        lines
    }

    /// `channel` has been sent [`Attempt::opening`].
    pub(super) async fn finish(&self, channel: &mut Channel) -> Result<(), EscalationError> {
        let Ok(outcome) = timeout(TIME_LIMIT, self.negotiate(channel)).await else {
            let said = last_lines(channel.remaining_output().await.lines());
            let cause = format!("no answer within {} s. {said}", TIME_LIMIT.as_secs());
            return Err(self.escalation.failed(&cause, None));
        };
        if outcome.is_ok() && !self.sends_ahead() {
            channel.send(self.next_line).await;
        }
        outcome
    }

    async fn negotiate(&self, channel: &mut Channel) -> Result<(), EscalationError> {
        // What the login printed must not be taken for a prompt, nor for the cause of a refusal.
        if channel.expect_on_both(&self.start).await.is_none() {
            let said = last_lines(channel.remaining_output().await.lines());
            let message = format!("the shell ended before `become` was tried: {said}");
            return Err(EscalationError::Failed(Failure::unreachable(message)));
        }

        let escalation = self.escalation;
        let mut has_answered = false;
        loop {
            let response = escalation.next_response(channel, &self.ready, &self.prompt);
            match (response.await, &escalation.password) {
                (Response::Ready, _) => return Ok(()),
                (Response::Ended, _) => {
                    return Err(escalation.refusal(channel, &self.start, has_answered).await);
                }
                (Response::Prompt, None) => {
                    return Err(escalation.failed("a password is required", Some(GIVE_PASSWORD)));
                }
                (Response::Prompt, Some(_)) if has_answered => {
                    let cause = "the password is incorrect";
                    return Err(escalation.failed(cause, Some(CHECK_PASSWORD)));
                }
                (Response::Prompt, Some(password)) => {
                    channel.pipes.output.discard();
                    channel.pipes.errors.discard();
                    let answer = zeroize::Zeroizing::new(format!("{}\n", password.expose()));
                    channel.send(answer.as_bytes()).await;
                    has_answered = true;
                }
            }
        }
    }
}

impl Escalation {
    /// doas reads a password from a terminal only.
    pub(super) fn always_needs_terminal(&self) -> bool {
        self.method == Method::Doas && self.password.is_some()
    }

    /// Whether the next line can be sent before the program has let us in. Another program might
    /// take it for a password.
    fn leaves_input_alone(&self) -> bool {
        let is_sudo =
            matches!(&self.program[..], [name] if name.rsplit('/').next() == Some("sudo"));
        is_sudo && self.method == Method::Sudo && self.password.is_none()
    }

    fn command(&self, starter: &str, prompt: &Token) -> Vec<String> {
        let inner = ["/bin/sh", "-c", starter];
        let whole_inner = format!("exec {}", shell::join(inner));
        let user = self.user.as_str();
        let asks = self.password.is_some();
        let own: Vec<&str> = match self.method {
            Method::Sudo if asks => vec!["-S", "-p", prompt.as_str(), "-u", user, "--"],
            Method::Doas if asks => vec!["-u", user, "--"],
            Method::Sudo | Method::Doas => vec!["-n", "-u", user, "--"],
            Method::Su => vec![user, "-c", &whole_inner],
        };
        let inner = inner.into_iter().filter(|_| self.method != Method::Su);
        let words = self.program.iter().cloned().chain(self.usable_flags());
        words
            .chain(own.into_iter().chain(inner).map(String::from))
            .collect()
    }

    /// The user's flags, less those that decide how a password is asked for.
    fn usable_flags(&self) -> Vec<String> {
        let flags = match (&self.flags, self.method) {
            (None, Method::Sudo) => return vec!["-H".to_owned()],
            (flags, Method::Su) => return flags.clone().unwrap_or_default(),
            (flags, _) => flags.iter().flatten(),
        };
        let without_ours = |flag: &String| match flag.strip_prefix('-') {
            Some("-non-interactive" | "-stdin") => None,
            Some(letters) if letters.chars().all(|letter| "HSnEiskP".contains(letter)) => {
                Some(flag.replace(['n', 'S'], "")).filter(|rest| rest != "-")
            }
            _ => Some(flag.clone()),
        };
        flags.filter_map(without_ours).collect()
    }

    async fn next_response(
        &self,
        channel: &mut Channel,
        ready: &Token,
        prompt: &Token,
    ) -> Response {
        loop {
            if channel.pipes.output.take_line(&ready.marker()).is_some() {
                return Response::Ready;
            }
            let heard = [
                channel.pipes.output.buffered(),
                channel.pipes.errors.buffered(),
            ];
            let heard = heard.map(String::from_utf8_lossy);
            if heard.iter().any(|text| text.ends_with(prompt.as_str())) {
                return Response::Prompt;
            }
            let may_be_prompt =
                |text: &str| looks_like_prompt(text, self.method) && !text.contains(ready.as_str());
            let is_open = if heard.iter().any(|text| may_be_prompt(text)) {
                match timeout(PROMPT_PAUSE, channel.read_more()).await {
                    Ok(is_open) => is_open,
                    Err(_) => return Response::Prompt,
                }
            } else {
                channel.read_more().await
            };
            if !is_open {
                return Response::Ended;
            }
        }
    }

    async fn refusal(
        &self,
        channel: &mut Channel,
        start: &Token,
        has_answered: bool,
    ) -> EscalationError {
        let said = channel.remaining_output().await;
        let said = last_lines(said.lines().filter(|line| !line.contains(start.as_str())));
        let lowered = said.to_lowercase();
        let mentions = |words: &[&str]| words.iter().any(|word| lowered.contains(word));
        let wants_terminal = mentions(&["a tty", "no tty", "terminal", "/dev/tty"]);
        if wants_terminal && !channel.is_terminal && !has_answered {
            return EscalationError::WantsTerminal;
        }
        if said.is_empty() && channel.is_remote && channel.exit_code_soon().await == Some(255) {
            let message = format!("the connection ended during {}", self.method.name());
            return EscalationError::Failed(Failure::unreachable(message));
        }
        let is_about_password = mentions(&["password", "authentication"]);
        let remedy = if is_about_password && has_answered {
            Some(CHECK_PASSWORD)
        } else if is_about_password && self.password.is_none() {
            Some(GIVE_PASSWORD)
        } else if mentions(&["not found"]) {
            Some("install it, or set `become_method`")
        } else {
            None
        };
        match remedy {
            Some(CHECK_PASSWORD) => {
                self.failed(&format!("the password was refused: {said}"), remedy)
            }
            _ if said.is_empty() => self.failed("it ended without a word", remedy),
            _ => self.failed(&said, remedy),
        }
    }

    fn failed(&self, cause: &str, remedy: Option<&str>) -> EscalationError {
        let (user, method) = (&self.user, self.method.name());
        let failure = Failure::new(format!("cannot become {user} with {method}: {cause}"));
        let failure = failure.parameter(match remedy {
            Some(CHECK_PASSWORD) => "ansible_become_password",
            _ => "ansible_become",
        });
        EscalationError::Failed(match remedy {
            Some(remedy) => failure.remedy(remedy),
            None => failure,
        })
    }
}

const GIVE_PASSWORD: &str = "set `ansible_become_password`, or pass --ask-become-pass";
const CHECK_PASSWORD: &str = "check `ansible_become_password`";

/// su and doas take no prompt of ours, and theirs is translated. PAM may replace sudo's.
fn looks_like_prompt(heard: &str, method: Method) -> bool {
    let last_line = heard.rsplit('\n').next().unwrap_or_default().trim_end();
    last_line.ends_with([':', '：'])
        && (method != Method::Sudo || last_line.to_lowercase().contains("password"))
}
