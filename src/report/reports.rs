//! Hands each event to the reports that were asked for.

use std::io;
use std::sync::{Arc, Weak};
use std::time::Duration;

use gatewright_api::Secrets;
use gatewright_data::Error;
use parking_lot::Mutex;

use super::console::Console;
use super::junit::Junit;
use super::page::Page;
use super::profile::Profile;
use super::progress::Progress;
use super::streams::{self, Stream};
use super::text::Tone;
use super::{Answer, Format, Layout, Masker, Options, adhoc, dump, json, prompt, recap};
use crate::config::Settings;
use crate::runner::events::{Event, Reporter};

/// How often buffered output is flushed.
const TICK: Duration = Duration::from_millis(40);

pub(crate) struct Reports {
    state: Mutex<State>,
    prompt_lock: Mutex<()>,
}

struct State {
    page: Page,
    layout: Layout,
    format: Format,
    console: Console,
    junit: Option<Junit>,
    profile: Option<Profile>,
    progress: Option<Progress>,
    /// A prompt is on the terminal, and the flush timer must not overwrite it.
    is_asking: bool,
    is_ticking: bool,
}

impl Reports {
    pub(crate) fn new(options: Options, settings: &Settings, secrets: Secrets) -> Arc<Self> {
        let masker = if options.show_secrets {
            Masker::default()
        } else {
            Masker::new(secrets)
        };
        let verbosity = options.verbosity.max(settings.verbosity);
        let mut page = Page::new(settings, verbosity, masker);
        if verbosity > 0 && options.format == Format::Console && options.layout != Layout::OneShot {
            let line = match &settings.config_file {
                Some(path) => format!("Using {} as config file", path.display()),
                None => "No config file found; using defaults".to_owned(),
            };
            page.print(Tone::Verbose, &line);
        }
        let reports = Arc::new(Self {
            state: Mutex::new(State {
                page,
                layout: options.layout,
                format: options.format,
                console: Console::new(settings),
                junit: options.junit.map(Junit::new),
                profile: options.profile.then(Profile::default),
                progress: can_show_progress().then(Progress::default),
                is_asking: false,
                is_ticking: false,
            }),
            prompt_lock: Mutex::default(),
        });
        let weak = Arc::downgrade(&reports);
        let clock = std::thread::Builder::new().spawn(move || tick(&weak));
        reports.state.lock().is_ticking = clock.is_ok();
        reports
    }

    /// Prints the result of a one-shot command.
    pub(crate) fn answer(&self, answer: &Answer) {
        let state = &mut *self.state.lock();
        state.page.masker.refresh();
        answer.show(state.format == Format::Json, &mut state.page);
    }

    /// Writes what is left and the JUnit file. An error means that a report is incomplete.
    pub(crate) fn finish(&self) -> Result<(), Error> {
        let mut state = self.state.lock();
        state.progress = None;
        let console = state.page.streams.finish();
        let junit = state.junit.take().map_or(Ok(()), |junit| junit.write());
        junit.and(console)
    }
}

impl Reporter for Reports {
    fn report(&self, event: Event) {
        self.state.lock().take(&event);
    }

    fn ask(&self, prompt: &str, echo: bool) -> Option<String> {
        if !prompt::is_foreground(io::stdin()) {
            return None;
        }
        let _turn = self.prompt_lock.lock();
        let mut state = self.state.lock();
        state.page.masker.refresh();
        let prompt = state.page.masker.name(prompt);
        state.page.streams.flush();
        state.page.streams.progress(None);
        state.is_asking = true;
        drop(state);
        let answer = prompt::ask(&prompt, echo);
        self.state.lock().is_asking = false;
        answer
    }
}

impl State {
    fn take(&mut self, event: &Event) {
        self.page.masker.refresh();
        if let Some(progress) = &mut self.progress {
            progress.record(event, &self.page.masker);
        }
        if let Some(profile) = &mut self.profile {
            profile.record(event);
        }
        if let Some(junit) = &mut self.junit {
            junit.record(event, &self.page);
        }
        self.before_any_layout(event);
        let page = &mut self.page;
        match (self.layout, self.format, event) {
            (Layout::OneShot, _, Event::Request { line, .. }) if page.verbosity >= dump::FULL => {
                page.detail_to_stderr(line);
            }
            (_, Format::Console, Event::Changes { lines, .. }) => page.changes(lines),
            (Layout::OneShot, ..) => {}
            (_, Format::Json, _) => json::show(event, page),
            (_, _, Event::Route { host, route: line } | Event::Request { host, line })
                if page.verbosity >= dump::FULL =>
            {
                page.host_detail(host, line);
            }
            (Layout::Playbook, ..) => self.console.show(event, page),
            (layout, _, Event::HostFinished(result)) => {
                adhoc::show(result, layout == Layout::OneLine, page);
            }
            _ => {}
        }
        self.after_any_layout(event);
    }

    fn before_any_layout(&mut self, event: &Event) {
        let page = &mut self.page;
        match event {
            Event::TaskStarted(_) => page.next_task(),
            Event::Warning(warning) => page.warning(warning),
            Event::Fatal(error) => {
                page.next_task();
                page.error(Stream::Err, error);
            }
            Event::ItemFinished(result) | Event::HostFinished(result) => {
                for warning in &result.warnings {
                    page.warning(&Error::new(warning));
                }
            }
            // Without a progress line, log the wait to explain the silence.
            Event::Waiting {
                host,
                reason: Some(reason),
            } if self.progress.is_none()
                && (self.layout == Layout::OneShot || page.verbosity > 0) =>
            {
                page.waiting(host, reason);
            }
            _ => {}
        }
    }

    fn after_any_layout(&mut self, event: &Event) {
        if let Event::Finished(recap) = event {
            if let Some(profile) = &self.profile {
                let stream = match self.format {
                    Format::Console => Stream::Out,
                    Format::Json => Stream::Err,
                };
                profile.show(stream, &mut self.page);
            }
            recap::show_closing_warnings(recap, &mut self.page);
        }
        // Flush a task's heading before the task starts, since the task may kill this process.
        let must_flush = matches!(
            event,
            Event::TaskStarted(_) | Event::Changes { .. } | Event::Fatal(_) | Event::Finished(_)
        );
        if must_flush || !self.is_ticking {
            self.page.streams.flush();
        }
    }
}

/// Whether to show a progress line. With a pipe, as in `| tee`, another program shares the
/// terminal.
fn can_show_progress() -> bool {
    let is_piped = rustix::fs::fstat(io::stdout())
        .is_ok_and(|found| rustix::fs::FileType::from_raw_mode(found.st_mode).is_fifo());
    streams::supports_escapes(&io::stderr()) && !is_piped
}

fn tick(reports: &Weak<Reports>) {
    loop {
        std::thread::sleep(TICK);
        let Some(reports) = reports.upgrade() else {
            return;
        };
        let mut state = reports.state.lock();
        if !state.is_asking {
            let line = state.progress.as_ref().and_then(Progress::line);
            let line = line.filter(|_| prompt::is_foreground(io::stderr()));
            state.page.streams.flush();
            state.page.streams.progress(line.as_deref());
        }
    }
}
