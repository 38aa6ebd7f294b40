//! The adapter to minijinja, which parses templates and runs their statements.
//!
//! Its operators and values are not Python's, so a template is first rewritten to call the
//! `helpers` for every operation and every piece of output. Each text is compiled once.

mod condition;
mod expression;
mod format;
mod helpers;
mod objects;
mod output;
mod rewrite;
mod selector;
mod source;

use std::borrow::Cow;
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use gatewright_api::TemplateOptions;
use gatewright_data::{Error, Origin, Source};
use minijinja::{AutoEscape, Environment, ErrorKind};
use parking_lot::{Mutex, RwLock};

pub(super) use self::format::format_field;
pub(super) use self::objects::EngineObject;
use self::objects::Run;
pub(super) use self::output::{Output, Piece};
pub(super) use self::source::unescape;
use super::error::{EvalError, Result, TemplateError};
use super::file::Header;
use super::term::Term;
use super::{Scope, Syntax, Uses, file, limits};

/// minijinja's measure of nested macros and includes: about 6 a call and 10 an include.
const MAX_NESTING: usize = 500;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Form {
    Inline,
    Expression,
    /// An expression of which only the truth is wanted.
    Condition,
    File,
}

pub(super) struct Engine {
    environment: Environment<'static>,
    /// A template's name is its index here.
    compiled: Arc<Mutex<Vec<Compiled>>>,
    names: RwLock<HashMap<Identity, Arc<str>>>,
}

#[derive(PartialEq, Eq, Hash)]
struct Identity {
    text: Arc<str>,
    form: Form,
    file: Option<File>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
struct File {
    path: PathBuf,
    header: Header,
    options: Arc<TemplateOptions>,
}

struct Compiled {
    rewritten: String,
    file: Option<File>,
}

impl File {
    fn origin(&self, line: Option<usize>) -> Origin {
        let line = line.map_or(0, |line| line + self.header.lines);
        Origin::new(&Source::new(&self.path), line, 0)
    }
}

impl Engine {
    pub(super) fn new() -> Self {
        let compiled = Arc::<Mutex<Vec<Compiled>>>::default();
        let mut environment = Environment::empty();
        environment.set_debug(false);
        environment.set_auto_reload(false);
        environment.set_auto_escape_callback(|_| AutoEscape::None);
        environment.set_recursion_limit(MAX_NESTING);
        let texts = Arc::clone(&compiled);
        environment.set_loader(move |name| {
            let rewritten = |index: usize| Some(texts.lock().get(index)?.rewritten.clone());
            Ok(name.parse().ok().and_then(rewritten))
        });
        helpers::register(&mut environment);
        Self {
            environment,
            compiled,
            names: RwLock::default(),
        }
    }

    pub(super) fn for_selectors() -> Self {
        let mut engine = Self::new();
        selector::restrict(&mut engine.environment);
        engine
    }

    pub(super) fn run(&self, scope: &Scope, text: &Arc<str>, form: Form) -> Result<Output> {
        let text = Arc::clone(text);
        let file = None;
        self.execute(scope, Identity { text, form, file }, Output::default())
    }

    /// A variable's template. A list or mapping that it passes on is rendered only as it is read.
    pub(super) fn run_lazily(&self, scope: &Scope, text: &Arc<str>) -> Result<Term> {
        let (text, form, file) = (Arc::clone(text), Form::Inline, None);
        self.execute(scope, Identity { text, form, file }, Output::lazy())?
            .into_term()
    }

    pub(super) fn run_file(
        &self,
        scope: &Scope,
        path: &Path,
        text: &str,
        header: Header,
        options: Arc<TemplateOptions>,
    ) -> Result<Output> {
        let file = File {
            path: path.into(),
            header,
            options,
        };
        self.execute(scope, Identity::of_file(text, file), Output::default())
    }

    fn execute(&self, scope: &Scope, identity: Identity, output: Output) -> Result<Output> {
        let run = Arc::new(Run::new(scope, identity.file.clone(), output));
        let ending = identity.ending();
        let name = self.compile(identity)?;
        limits::in_template(|| {
            let context = minijinja::Value::from_dyn_object(Arc::clone(&run));
            let template = self.environment.get_template(&name);
            let finished = template.and_then(|template| template.render(context));
            finished.map_err(|error| self.explain(&error))
        })?;
        Ok(run.close().ending_in(ending))
    }

    /// The name under which the environment knows this template.
    fn compile(&self, identity: Identity) -> Result<Arc<str>> {
        if let Some(name) = self.names.read().get(&identity) {
            return Ok(Arc::clone(name));
        }
        let (rewritten, _) = identity.rewrite()?;
        let file = identity.file.clone();
        let name: Arc<str> = {
            let mut compiled = self.compiled.lock();
            compiled.push(Compiled { rewritten, file });
            (compiled.len() - 1).to_string().into()
        };
        self.names.write().insert(identity, Arc::clone(&name));
        Ok(name)
    }

    /// The innermost cause of a failure, at its line if it lies in a file.
    fn explain(&self, mut error: &minijinja::Error) -> EvalError {
        use std::error::Error;
        while let Some(inner) = error.source().and_then(|cause| cause.downcast_ref()) {
            error = inner;
        }
        let ours = error.source().and_then(|cause| cause.downcast_ref());
        let cause = ours.cloned().unwrap_or_else(|| describe(error));
        let file = |index: usize| self.compiled.lock().get(index)?.file.clone();
        let file = error.name().and_then(|name| file(name.parse().ok()?));
        cause.at(file.map(|file| file.origin(error.line())).as_ref())
    }
}

impl Identity {
    fn of_file(text: &str, file: File) -> Self {
        Self {
            text: text.into(),
            form: Form::File,
            file: Some(file),
        }
    }

    /// The settings, and the text to compile. A file's `#jinja2:` line has been read already.
    fn parts(&self) -> Result<(Header, Cow<'_, TemplateOptions>, &str)> {
        if let Some(file) = &self.file {
            return Ok((file.header, Cow::Borrowed(&file.options), &self.text));
        }
        let mut options = TemplateOptions::default();
        let (header, body) = match self.form {
            Form::Inline => file::read_header(&self.text, &mut options)?,
            _ => (Header::default(), &*self.text),
        };
        Ok((header, Cow::Owned(options), body))
    }

    fn rewrite(&self) -> Result<(String, Uses)> {
        let (header, options, body) = self.parts()?;
        // The parser drops one.
        let spare = if header.keeps_last_newline { "\n" } else { "" };
        rewrite::rewrite(&[body, spare].concat(), self.form, &options).map_err(|error| match &self
            .file
        {
            Some(file) => describe(&error).at(Some(&file.origin(error.line()))),
            None => describe(&error),
        })
    }

    /// The newlines at the end of the template, which its output must also have.
    fn ending(&self) -> output::Ending {
        let options = self.file.as_ref().map(|file| &file.options);
        let newline = options.and_then(|options| options.newline_sequence.clone());
        let count = self.text.bytes().rev().take_while(|byte| *byte == b'\n');
        output::Ending {
            newline: newline.map_or("\n".into(), Into::into),
            count: match self.form {
                Form::Inline | Form::File => count.count(),
                Form::Expression | Form::Condition => 0,
            },
        }
    }
}

fn describe(error: &minijinja::Error) -> EvalError {
    let kind = error.kind().to_string();
    match (error.kind(), error.detail().unwrap_or(&kind)) {
        (ErrorKind::SyntaxError, detail) => {
            EvalError::new(format!("syntax error in the template: {detail}"))
                .remedy("correct it; braces that are no template go between `{% raw %}` tags")
        }
        (_, "recursion limit exceeded") => {
            EvalError::new("macros and includes pass the limit of about 80 levels of recursion")
                .remedy("look for a macro that calls itself, or a file that includes itself")
        }
        (_, detail) => EvalError::new(detail),
    }
}

/// Checks a template's syntax and lists what it refers to, without running it. The error for a
/// file has the line, in a source with an empty path.
pub fn inspect(text: &str, syntax: Syntax) -> std::result::Result<Uses, Error> {
    uses(text, syntax).map_err(|error| TemplateError::from(error).error)
}

fn uses(text: &str, syntax: Syntax) -> Result<Uses> {
    let form = match syntax {
        Syntax::Inline => Form::Inline,
        Syntax::Expression => Form::Condition,
        Syntax::File => return uses_of_file(text),
    };
    let (text, file) = (text.into(), None);
    Ok(Identity { text, form, file }.rewrite()?.1)
}

fn uses_of_file(text: &str) -> Result<Uses> {
    let mut options = TemplateOptions::default();
    let (header, body) = file::read_header(text, &mut options)?;
    let file = File {
        path: PathBuf::new(),
        header: Header::default(),
        options: Arc::new(options),
    };
    // An empty line in place of the header keeps the numbering.
    let header = "\n".repeat(header.lines);
    let identity = Identity::of_file(&format!("{header}{body}"), file);
    Ok(identity.rewrite()?.1)
}
