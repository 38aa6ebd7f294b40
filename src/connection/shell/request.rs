//! The lines that are sent to a shell. Data is only ever a quoted word in them.

use gatewright_api::host::{Environment, Input, Role};
use gatewright_api::{Failure, Result};
use gatewright_data::shell;

/// The shell reads a line byte by byte, so longer input is cheaper through two more programs.
const INLINE_INPUT_LIMIT: usize = 2048;
/// Input of up to this size fits into a pipe whether the step reads it or not.
const PIPE_CAPACITY: usize = 16 * 1024;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(in crate::connection) enum Frame {
    /// For our own steps, which write straight to the channel.
    Direct,
    /// For programs that may leave children behind.
    Relayed,
}

impl From<&Role> for Frame {
    fn from(role: &Role) -> Self {
        match role {
            Role::Command => Self::Relayed,
            Role::Read | Role::Check(_) | Role::Change => Self::Direct,
        }
    }
}

/// Shell text with no newline in it.
#[derive(Default)]
pub(super) struct Line(Vec<u8>);

impl Line {
    /// The first line of a shell, which gives later ones their way to write a newline.
    pub(super) fn opening() -> Self {
        Self(br"gw_nl=$(printf '\nx'); gw_nl=${gw_nl%x}; ".to_vec())
    }

    pub(super) fn code(&mut self, code: &str) -> &mut Self {
        self.0.extend_from_slice(code.as_bytes());
        self
    }

    pub(super) fn word(&mut self, word: impl AsRef<[u8]>) -> &mut Self {
        for byte in shell::quote_bytes(word.as_ref()).iter() {
            match byte {
                b'\n' => self.0.extend_from_slice(br#"'"$gw_nl"'"#),
                _ => self.0.push(*byte),
            }
        }
        self
    }

    pub(super) fn assign(&mut self, name: &str, value: impl AsRef<[u8]>) -> &mut Self {
        self.code(name).code("=").word(value).code("; ")
    }

    pub(super) fn arguments(&mut self, arguments: &[Vec<u8>]) -> &mut Self {
        for argument in arguments {
            self.code(" ").word(argument);
        }
        self
    }

    /// Sets `gw_input`, takes `input` if it fits into the line, and names the function to feed it.
    pub(super) fn input(
        &mut self,
        input: &mut Input,
        frame: Frame,
        inline: bool,
        is_followed: bool,
    ) -> &'static str {
        let (size, feed) = match input {
            Input::None => return "gw_feed_nothing",
            Input::Bytes(bytes) if bytes.is_empty() => return "gw_feed_nothing",
            Input::Stream { size: 0, .. } => return "gw_feed_nothing",
            Input::Bytes(bytes)
                if inline && bytes.len() <= INLINE_INPUT_LIMIT && !bytes.contains(&0) =>
            {
                self.assign("gw_input", std::mem::take(bytes));
                return "gw_feed_text";
            }
            Input::Bytes(bytes) if is_followed => (bytes.len().to_string(), "gw_feed_exact"),
            Input::Stream { size, .. } if is_followed => (size.to_string(), "gw_feed_exact"),
            Input::Bytes(bytes) if frame == Frame::Relayed && bytes.len() > PIPE_CAPACITY => {
                (bytes.len().to_string(), "gw_feed_buffered")
            }
            Input::Bytes(bytes) => (bytes.len().to_string(), "gw_feed_stream"),
            Input::Stream { size, .. } => (size.to_string(), "gw_feed_stream"),
        };
        self.assign("gw_input", size);
        feed
    }

    pub(super) fn finish(mut self) -> Vec<u8> {
        self.0.push(b'\n');
        self.0
    }
}

/// Refuses what no shell can be given, before anything is sent.
pub(in crate::connection) fn check(arguments: &[Vec<u8>], environment: &Environment) -> Result<()> {
    if arguments.iter().any(|argument| argument.contains(&0)) {
        return Err(Failure::new("an argument or a path holds a NUL byte"));
    }
    for (name, value) in environment {
        let is_name = name.starts_with(|first: char| !first.is_ascii_digit())
            && (name.bytes()).all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
        if !is_name {
            let message = format!("`{name}` cannot be the name of an environment variable");
            return Err(Failure::new(message).remedy("use letters, digits and `_`"));
        }
        if value.contains('\0') {
            let message = format!("the environment variable `{name}` holds a NUL byte");
            return Err(Failure::new(message));
        }
    }
    Ok(())
}

/// The shell text that runs before a step. `export` is built in, so no value reaches an argv.
pub(in crate::connection) fn setup(environment: &Environment, frame: Frame) -> String {
    let mut text = String::new();
    if frame == Frame::Direct {
        // A step that is stopped still runs its EXIT trap, and so removes its temporary files.
        text.push_str("trap 'exit 143' HUP PIPE TERM;");
    }
    for (name, value) in environment {
        text.push_str(&format!(" export {name}={}", shell::quote(value)));
        // Our own steps need the usual utilities, whatever the task's PATH leaves out.
        if name == "PATH" && frame == Frame::Direct {
            text.push_str(r#":"$PATH""#);
        }
        text.push(';');
    }
    text
}
