//! Joins an rsync on one machine to its server on another, through the controller.

use std::time::Duration;

use gatewright_api::host::{Output, Process, Reader, Script, Writer};
use gatewright_api::{Failure, Host, Result};
use tokio::io::{AsyncBufRead, AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};

use super::options::CHANGE_MARK;

/// The host name in rsync's operand. Nothing dials it.
pub(super) const FAR_NAME: &str = "host";

const SERVER: &str = r#"TMOUT=0 IFS= read -r arguments && eval "$1 $arguments""#;
const LONGEST_COMMAND: u64 = 64 * 1024;
const REPORT_LIMIT: u64 = 256 << 20;
const CHUNK: usize = 64 * 1024;
/// How long the server may take to end after its client has succeeded, and after it has failed.
const SERVER_LIMIT: Duration = Duration::from_secs(60);
const SERVER_GRACE: Duration = Duration::from_secs(5);
/// What a shell would act on. Wildcards and `~` are the user's to use, as with ssh.
const SHELL_SYNTAX: &[u8] = b"#$&;|<>(){}\"'`\\";

pub(super) async fn run(
    near: &dyn Host,
    words: &[String],
    far: &dyn Host,
    server_program: &str,
    far_path: &str,
) -> Result<Output> {
    if far_path.contains(['\n', '\r']) {
        return Err(Failure::new(
            "rsync cannot name a path with a line break on another machine",
        ));
    }
    let server = far.spawn(Script::new(SERVER).arg(server_program)).await?;
    let client = Script::new(include_str!("client.sh")).args(words);
    let Process {
        stdin,
        stdout,
        stderr,
        exit,
    } = near.spawn(client).await?;

    let mut serving = Box::pin(serve(server, stdout, stdin, server_program, far_path));
    let mut asking = Box::pin(async { tokio::join!(read_report(stderr), exit) });
    let ((report, code), served) = tokio::select! {
        asked = &mut asking => {
            let limit = if asked.1 == Ok(0) { SERVER_LIMIT } else { SERVER_GRACE };
            (asked, tokio::time::timeout(limit, serving).await.ok())
        }
        served = &mut serving => (asking.await, Some(served)),
    };
    let served = served.transpose()?;
    let code = whole_code(code?, served.as_ref().map(|(code, _)| *code))?;
    let (_, complaints) = served.unwrap_or_default();

    // The client's two streams came as one. Only its own lines tell them apart.
    let lines = report.split_inclusive(|byte| *byte == b'\n');
    let said = lines.filter(|line| !line.starts_with(CHANGE_MARK.as_bytes()));
    let stderr = complaints.iter().chain(said.flatten()).copied().collect();
    Ok(Output {
        code,
        stdout: report,
        stderr,
    })
}

/// A client learns of most of the server's failures only from ssh's exit code, which ours lacks.
fn whole_code(client: i32, server: Option<i32>) -> Result<i32> {
    match (client, server) {
        (0, Some(code)) | (_, Some(code @ 127)) => Ok(code),
        (0, None) => Err(Failure::new(format!(
            "rsync on the host did not end within {} s, so its success is unknown",
            SERVER_LIMIT.as_secs()
        ))),
        _ => Ok(client),
    }
}

/// Gives the server its command, copies both ways, and gives its exit code and its errors.
async fn serve(
    server: Process,
    from_client: Reader,
    to_client: Writer,
    program: &str,
    far_path: &str,
) -> Result<(i32, Vec<u8>)> {
    let mut from_client = BufReader::with_capacity(CHUNK, from_client);
    let mut line = Vec::new();
    let mut limited = (&mut from_client).take(LONGEST_COMMAND);
    let _ended = limited.read_until(b'\n', &mut line).await;
    if line.is_empty() {
        return Ok((0, Vec::new()));
    }
    let arguments = server_arguments(&line, program, far_path)?;
    let upstream = std::io::Cursor::new(arguments).chain(from_client);
    let downstream = BufReader::with_capacity(CHUNK, server.stdout);
    let ending = async {
        tokio::join!(
            pump(downstream, to_client),
            read_report(server.stderr),
            server.exit
        )
    };
    let pushing = async {
        pump(upstream, server.stdin).await;
        std::future::pending().await
    };
    let ((), complaints, code) = tokio::select! {
        ended = ending => ended,
        never = pushing => never,
    };
    Ok((code?, complaints))
}

/// The arguments in the client's command for the server, as a line that is only words to a shell.
fn server_arguments(line: &[u8], program: &str, far_path: &str) -> Result<Vec<u8>> {
    let refused = || Failure::new("rsync asked for a command on the host that is not its server");
    let arguments = (line.strip_suffix(b"\n"))
        .and_then(|line| line.strip_prefix(program.as_bytes()))
        .filter(|arguments| arguments.starts_with(b" --server "))
        .ok_or_else(refused)?;
    // Before 3.2.4, rsync leaves the path as it is.
    let mut arguments = match arguments.strip_suffix(format!(" . {far_path}").as_bytes()) {
        Some(options) => [options, b" . ", &escaped(far_path)].concat(),
        None => arguments.to_vec(),
    };
    let mut bytes = arguments.iter();
    while let Some(byte) = bytes.next() {
        let is_escape = *byte == b'\\' && bytes.next().is_some();
        if !is_escape && SHELL_SYNTAX.contains(byte) {
            return Err(refused());
        }
    }
    arguments.push(b'\n');
    Ok(arguments)
}

fn escaped(path: &str) -> Vec<u8> {
    let mut text = Vec::new();
    for byte in path.bytes() {
        if SHELL_SYNTAX.contains(&byte) || byte.is_ascii_whitespace() {
            text.push(b'\\');
        }
        text.push(byte);
    }
    text
}

/// A broken stream needs no report of its own: both ends notice it, and say so.
async fn pump(mut from: impl AsyncBufRead + Unpin, mut to: Writer) {
    let _broken = tokio::io::copy_buf(&mut from, &mut to).await;
    let _broken = to.shutdown().await;
}

async fn read_report(from: Reader) -> Vec<u8> {
    let mut report = Vec::new();
    let mut limited = from.take(REPORT_LIMIT);
    let _broken = limited.read_to_end(&mut report).await;
    let _broken = tokio::io::copy(&mut limited.into_inner(), &mut tokio::io::sink()).await;
    report
}

#[cfg(test)]
mod tests {
    use super::*;

    fn arguments(line: &str, far_path: &str) -> Result<String> {
        let arguments = server_arguments(line.as_bytes(), "rsync", far_path)?;
        Ok(String::from_utf8(arguments).unwrap())
    }

    #[test]
    fn a_path_is_escaped_once_whether_or_not_rsync_did_it() {
        let expected = " --server -a . /srv/a\\ b\\;c/*\n";
        for sent in ["/srv/a\\ b\\;c/*", "/srv/a b;c/*"] {
            let line = format!("rsync --server -a . {sent}\n");
            assert_eq!(arguments(&line, "/srv/a b;c/*").unwrap(), expected);
        }
    }

    #[test]
    fn the_client_cannot_have_anything_but_the_server_run() {
        for line in [
            "touch /srv/x\n",
            "rsync --server . /srv; touch x\n",
            "rsync --server . $(touch x)\n",
            "rsync --server . /srv\\\n",
            "rsync --server . /srv",
        ] {
            assert!(arguments(line, "/srv").is_err(), "{line}");
        }
    }
}
