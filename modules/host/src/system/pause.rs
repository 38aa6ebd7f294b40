use std::sync::Arc;
use std::time::Duration;

use gatewright_api::{About, CheckMode, Context, Module, Outcome, Property, Result};
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use crate::clock::clock;
use crate::exclusive;

pub(super) struct Pause;

/// Waits for a time, or for a line typed at the controller's terminal. Without a terminal, a
/// prompt is answered with empty text.
#[derive(Deserialize, JsonSchema)]
pub(super) struct Args {
    /// How long to wait; at least one second.
    seconds: Option<f64>,
    /// How long to wait, in place of `seconds`.
    minutes: Option<f64>,
    /// The text to show. With no time given, the task waits for an answer.
    prompt: Option<String>,
    /// Show the answer as it is typed.
    #[schemars(extend("default" = true))]
    echo: bool,
}

impl Module for Pause {
    type Args = Args;

    const ABOUT: About = About {
        name: "pause",
        summary: "Wait for a time or for an answer",
        examples: "- name: Let the cluster elect a leader\n  pause:\n    seconds: 10\n",
        returns: &[
            ("user_input", "The answer."),
            ("start", "When the pause began."),
            ("stop", "When it ended."),
            ("delta", "Its length in whole seconds."),
            ("stdout", "Its length as a sentence."),
            ("echo", "The value of `echo`."),
        ],
        check_mode: CheckMode::Reads,
        properties: &[Property::RunsOnce],
        ..About::BUILTIN
    };

    async fn run(args: Args, context: &Context) -> Result<Outcome> {
        if args.seconds.is_some() && args.minutes.is_some() {
            return Err(exclusive("minutes", "seconds"));
        }
        let start = Timestamp::now();
        let mut outcome = Outcome::ok().with("user_input", "");
        if let Some(seconds) = args.seconds.or(args.minutes.map(|minutes| minutes * 60.0)) {
            let seconds = (seconds as u64).max(1);
            let reason = args.prompt.unwrap_or(format!("pausing for {seconds} s"));
            let _waiting = context.waiting(reason);
            tokio::time::sleep(Duration::from_secs(seconds)).await;
        } else {
            outcome = match ask(args.prompt, args.echo, context).await {
                Some(answer) => outcome.with("user_input", answer),
                None => outcome.warn("not waiting for an answer, as there is no terminal"),
            };
        }
        let stop = Timestamp::now();
        let taken = stop.duration_since(start);
        let length = match args.seconds {
            Some(_) => format!("{:.2} seconds", taken.as_secs_f64()),
            None => format!("{:.2} minutes", taken.as_secs_f64() / 60.0),
        };
        Ok(outcome.with_all(json!({
            "start": clock(start),
            "stop": clock(stop),
            "delta": taken.as_secs(),
            "echo": args.echo,
            "rc": 0,
            "stdout": format!("Paused for {length}"),
            "stderr": "",
        })))
    }
}

async fn ask(prompt: Option<String>, echo: bool, context: &Context) -> Option<String> {
    let prompt = prompt.unwrap_or_else(|| "Press enter to continue, Ctrl+C to interrupt".into());
    let terminal = Arc::clone(&context.terminal);
    let asked = tokio::task::spawn_blocking(move || terminal.ask(&prompt, echo));
    let answer = asked.await.ok()??;
    if !echo {
        context.run.secrets.conceal(&answer);
    }
    Some(answer)
}
