//! `synchronize`: rsync, over the connections that every other task uses.

mod extra_options;
mod options;
mod relay;

use std::path::Path;
use std::sync::Arc;

use gatewright_api::host::{Output, Script};
use gatewright_api::{
    About, Context, Diff, Entry, Failure, Host, Module, Outcome, Property, Result,
};
use gatewright_data::shell;

use self::options::{Args, CHANGE_MARK, Direction};

pub(crate) fn modules() -> Vec<Entry> {
    vec![Entry::of::<Synchronize>()]
}

struct Synchronize;

impl Module for Synchronize {
    type Args = Args;

    const ABOUT: About = About {
        name: "synchronize",
        collection: "ansible.posix",
        aliases: &["ansible.builtin.synchronize"],
        summary: "Copy a tree to or from the host with rsync",
        examples: include_str!("examples.yml"),
        returns: &[
            ("cmd", "The rsync command."),
            ("rc", "Its exit code."),
            ("msg", "What it printed: a line for each change."),
            ("stdout_lines", "The same, as a list."),
        ],
        properties: &[Property::UsesPlayHost],
        ..About::BUILTIN
    };

    async fn run(mut args: Args, context: &Context) -> Result<Outcome> {
        args.rsync_opts = extra_options::arguments(&args.rsync_opts)?;
        let (near, far) = ends(context);
        let (near_path, far_path) = match args.mode {
            Direction::Push => (&args.src, &args.dest),
            Direction::Pull => (&args.dest, &args.src),
        };
        let far = far.filter(|_| !far_path.starts_with("rsync://"));
        let near_path = locate(near_path, &*near, context).await?;
        let mut words = args.command(context.is_check(), &context.files.base_folder());

        let mut unused = Vec::new();
        let output = match far {
            None => {
                let far_path = locate(far_path, &*near, context).await?;
                words.extend(args.for_own_ssh());
                words.extend(args.in_order(near_path, far_path));
                near.command(Script::program(&words)).await?
            }
            Some(far) => {
                let server = args.server_program()?;
                let far = far
                    .as_login_user()
                    .filter(|_| switches_user(server))
                    .unwrap_or(far);
                unused = args.unused_with_host_connection();
                let operand = format!("{}:{far_path}", relay::FAR_NAME);
                words.extend(args.in_order(without_host(near_path), operand));
                relay::run(&*near, &words, &*far, server, far_path).await?
            }
        };
        let outcome = report(&args, &words, &output, context.diff)?;
        Ok(unused.into_iter().fold(outcome, |outcome, name| {
            outcome.warn(format!(
                "`{name}` is not used: rsync runs over the host's own connection"
            ))
        }))
    }
}

/// Where rsync starts, and where its server runs if that is another machine.
///
/// A delegate takes the controller's place. `become` applies to the play host's end.
fn ends(context: &Context) -> (Arc<dyn Host>, Option<Arc<dyn Host>>) {
    let plain = |host: &Arc<dyn Host>| host.as_login_user().unwrap_or_else(|| Arc::clone(host));
    let (near, far) = match &context.play_host {
        Some(play_host) => (plain(&context.host), Arc::clone(play_host)),
        None => (Arc::clone(&context.controller), Arc::clone(&context.host)),
    };
    if near.identity() == plain(&far).identity() {
        (far, None)
    } else {
        (near, Some(far))
    }
}

/// An `rsync_path` that runs sudo takes the place of `become`.
fn switches_user(server_program: &str) -> bool {
    let mut programs = server_program
        .split_whitespace()
        .map(|word| word.rsplit('/').next());
    programs.any(|name| matches!(name, Some("sudo" | "doas" | "su")))
}

/// A path on the machine where rsync starts. On the controller, a relative one is the author's.
async fn locate(path: &str, host: &dyn Host, context: &Context) -> Result<String> {
    if let Some(rest) = path.strip_prefix('~')
        && (rest.is_empty() || rest.starts_with('/'))
        && let Some(home) = host.environment().await?.get("HOME")
    {
        return Ok(format!("{home}{rest}"));
    }
    let found = if host.is_local() && !Path::new(path).is_absolute() {
        context.files.find("files", path)
    } else {
        return Ok(path.to_owned());
    };
    let whole = match found {
        Ok(found) => found,
        Err(_) if names_a_host(path) => return Ok(path.to_owned()),
        Err(_) => context.files.base_folder().join(path),
    };
    let whole = std::path::absolute(&whole).unwrap_or(whole);
    let whole = whole.to_string_lossy();
    // To rsync, these endings mean a folder's content and not the folder.
    let means_content = path == "." || path.ends_with('/') || path.ends_with("/.");
    Ok(if means_content && !whole.ends_with('/') {
        format!("{whole}/")
    } else {
        whole.into_owned()
    })
}

fn names_a_host(path: &str) -> bool {
    path.split('/')
        .next()
        .is_some_and(|first| first.contains(':'))
}

fn without_host(path: String) -> String {
    if names_a_host(&path) && !path.starts_with("rsync://") {
        format!("./{path}")
    } else {
        path
    }
}

fn report(args: &Args, words: &[String], output: &Output, wants_diff: bool) -> Result<Outcome> {
    let (command, printed) = (shell::join(words), output.stdout_text());
    if !output.succeeded() {
        let failure = match output.stderr_text().trim() {
            "" => Failure::new(format!("rsync ended with code {}", output.code)),
            said => Failure::new(said),
        };
        let failure = match output.code {
            127 => failure.remedy("install rsync on both machines, or use `copy` or `fetch`"),
            _ => failure,
        };
        return Err(failure.with("rc", output.code).with("cmd", command));
    }
    let mut changes = printed
        .lines()
        .filter_map(|line| line.strip_prefix(CHANGE_MARK));
    // With `link_dest`, rsync also lists what it leaves alone.
    let is_changed = changes.any(|change| args.link_dest.is_empty() || !change.starts_with('.'));
    let text = printed.replace(CHANGE_MARK, "");
    let lines = text.lines().filter(|line| !line.is_empty());
    let lines: Vec<String> = lines.map(String::from).collect();
    let outcome = Outcome::changed_if(is_changed)
        .with("msg", text)
        .with("rc", 0)
        .with("cmd", command)
        .with("stdout_lines", lines.clone());
    Ok(if wants_diff && is_changed {
        outcome.diff(Diff::Lines {
            subject: args.dest.clone(),
            lines,
        })
    } else {
        outcome
    })
}
