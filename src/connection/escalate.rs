//! `become`: turns a fresh channel into one that runs as another user.

use std::time::Duration;

use gatewright_api::Failure;
use gatewright_data::shell;
use tokio::time::timeout;

use super::channel::{Channel, Token, digest};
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

impl Escalation {
    /// doas reads a password from a terminal only.
    pub(super) fn always_needs_terminal(&self) -> bool {
        self.method == Method::Doas && self.password.is_some()
    }

    pub(super) async fn enter(&self, channel: &mut Channel) -> Result<(), EscalationError> {
        match timeout(TIME_LIMIT, self.negotiate(channel)).await {
            Ok(outcome) => outcome,
            Err(_) => {
                let said = digest(channel.last_words().await.lines());
                let seconds = TIME_LIMIT.as_secs();
                Err(self.failed(&format!("no answer within {seconds} s. {said}"), None))
            }
        }
    }

    async fn negotiate(&self, channel: &mut Channel) -> Result<(), EscalationError> {
        let (start, ready, prompt) = (Token::new(), Token::new(), Token::new());
        let words = self.command(&ready.starter(channel.is_terminal), &prompt);
        let mark = start.echo();
        let line = format!("{mark}; {mark} >&2; exec {}\n", shell::join(words));
        channel.send(line.as_bytes()).await;
        // What the login printed must not be taken for a prompt, nor for the cause of a refusal.
        if channel.expect_on_both(&start).await.is_none() {
            let said = digest(channel.last_words().await.lines());
            let message = format!("the shell ended before `become` was tried: {said}");
            return Err(EscalationError::Failed(Failure::unreachable(message)));
        }

        let mut has_answered = false;
        loop {
            match (
                self.next_response(channel, &ready, &prompt).await,
                &self.password,
            ) {
                (Response::Ready, _) => return Ok(()),
                (Response::Ended, _) => {
                    return Err(self.refusal(channel, &start, has_answered).await);
                }
                (Response::Prompt, None) => {
                    return Err(self.failed("a password is required", Some(GIVE_PASSWORD)));
                }
                (Response::Prompt, Some(_)) if has_answered => {
                    return Err(self.failed("the password is incorrect", Some(CHECK_PASSWORD)));
                }
                (Response::Prompt, Some(password)) => {
                    channel.pipes.output.forget();
                    channel.pipes.errors.forget();
                    let answer = zeroize::Zeroizing::new(format!("{}\n", password.expose()));
                    channel.send(answer.as_bytes()).await;
                    has_answered = true;
                }
            }
        }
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
            let heard = [channel.pipes.output.heard(), channel.pipes.errors.heard()];
            let heard = heard.map(String::from_utf8_lossy);
            if heard.iter().any(|text| text.ends_with(prompt.as_str())) {
                return Response::Prompt;
            }
            let may_be_prompt =
                |text: &str| looks_like_prompt(text, self.method) && !text.contains(ready.as_str());
            let is_open = if heard.iter().any(|text| may_be_prompt(text)) {
                match timeout(PROMPT_PAUSE, channel.listen()).await {
                    Ok(is_open) => is_open,
                    Err(_) => return Response::Prompt,
                }
            } else {
                channel.listen().await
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
        let said = channel.last_words().await;
        let said = digest(said.lines().filter(|line| !line.contains(start.as_str())));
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
