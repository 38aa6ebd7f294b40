//! Everything that gatewright prints: the console, JSON lines and JUnit, all masked.

use std::io::{self, Write};

use gatewright_data::Error;

/// Prints an error outside a run.
pub(crate) fn print_error(error: &Error) {
    let remedy = error
        .remedy
        .as_ref()
        .map(|remedy| format!("  remedy: {remedy}\n"));
    let _ = write!(
        io::stderr(),
        "[ERROR]: {error}\n{}",
        remedy.unwrap_or_default()
    );
}

/// Prints a warning outside a run.
pub(crate) fn print_warning(warning: &Error) {
    let _ = writeln!(io::stderr(), "[WARNING]: {warning}");
}

/// Writes a command's answer to stdout as it is. A reader that has gone is no error.
pub(crate) fn print_answer(answer: &[u8]) -> Result<(), Error> {
    let mut stdout = io::stdout().lock();
    match stdout.write_all(answer).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(Error::new(format!("cannot write to stdout: {error}")))
        }
        _ => Ok(()),
    }
}
