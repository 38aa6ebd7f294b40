mod body;

use std::path::Path;
use std::time::Instant;

use gatewright_api::{About, CheckMode, Context, Failure, Module, Outcome, Result, Status};
use reqwest::header::{CONTENT_TYPE, LOCATION};
use reqwest::{Method, StatusCode};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value as Json, json};

use self::body::Body;
use super::http::{
    Answer, Follow, Request, Scratch, Session, Settings, cookie_line, get_request,
    with_cache_headers,
};
use crate::files::disk::{self, Attributes, Install, Read, Safeguards, Source, observe, shown};

/// Keys of a result that mean something to a playbook, and that no header may therefore set.
const RESERVED: &str = "changed failed skipped unreachable warnings diff rc results content json \
    path dest ansible_facts";

pub(super) struct Uri;

/// Makes one HTTP request from the host's own network. It reports a change only when it saves
/// a body in `dest`.
#[derive(Deserialize, JsonSchema)]
pub(super) struct Args {
    /// An `http` or `https` URL.
    url: String,
    /// The request's method.
    #[schemars(extend("default" = "GET"))]
    method: String,
    #[serde(flatten)]
    body: Body,
    /// The statuses that count as success. -1 stands for no answer.
    #[schemars(extend("default" = [200]))]
    status_code: Vec<i32>,
    /// Return the body as `content`. A JSON body is returned as `json` in any case.
    #[serde(default)]
    return_content: bool,
    /// Which redirects to follow. `safe` follows those of `GET` and `HEAD`.
    #[schemars(extend("default" = "safe"))]
    follow_redirects: Follow,
    /// The seconds of silence after which the request fails.
    #[schemars(extend("default" = 30))]
    timeout: u32,
    /// Ask for a fresh copy, not a cached one.
    #[serde(default)]
    force: bool,
    /// A file or folder on the host to save the body in.
    dest: Option<String>,
    /// A path on the host. If it exists, no request is made.
    creates: Option<String>,
    /// A path on the host. If it does not exist, no request is made.
    removes: Option<String>,
    #[serde(flatten)]
    settings: Settings,
    #[serde(flatten)]
    attributes: Attributes,
}

impl Module for Uri {
    type Args = Args;

    const ABOUT: About = About {
        name: "uri",
        summary: "Make an HTTP request from a host",
        examples: "\
- name: Wait for a leader
  uri:
    url: http://127.0.0.1:8500/v1/status/leader
  register: leader
  until: leader.json | default('') | length > 0
  retries: 30
",
        returns: &[
            ("status", "The reply's status, or -1 if none came."),
            ("msg", "That status in words."),
            ("json", "The body, if it is JSON."),
            ("content", "The body as text, with `return_content`."),
            (
                "content_type",
                "Each header, in lower case with `_` for `-`.",
            ),
            ("cookies", "The cookies that were set."),
            ("cookies_string", "The same, as a `Cookie` header."),
            ("url", "The URL that answered."),
            ("redirected", "Whether a redirect was followed."),
            ("path", "The file that `dest` led to."),
            ("elapsed", "The seconds that it took."),
        ],
        check_mode: CheckMode::Skips,
        ..About::BUILTIN
    };

    async fn run(args: Args, context: &Context) -> Result<Outcome> {
        if let Some(reason) = args.skip_reason(context).await? {
            return Ok(Outcome::ok().with("stdout", reason));
        }
        let request = args.request(context).await?;
        let session = Session::new(&args.settings, args.timeout, context).await?;
        let start = Instant::now();
        let answered = match &args.dest {
            Some(dest) => args.save(request, dest, &session, context).await?,
            None => (session
                .read(with_cache_headers(request, args.force, None))
                .await)
                .map(|(answer, body)| args.report(&answer, &body, Outcome::ok())),
        };
        let mut remedy = None;
        let outcome = match answered {
            Ok(outcome) => outcome,
            Err(failure) if failure.is_unreachable() => return Err(failure),
            Err(failure) => {
                remedy.clone_from(&failure.error().remedy);
                args.unanswered(&failure)
            }
        };
        args.judge(outcome.with("elapsed", start.elapsed().as_secs()), remedy)
    }
}

impl Args {
    async fn skip_reason(&self, context: &Context) -> Result<Option<String>> {
        for (path, stops_if_there, does) in [
            (&self.creates, true, "exists"),
            (&self.removes, false, "does not exist"),
        ] {
            let Some(path) = path else { continue };
            let expanded = disk::expand(path, context).await?;
            let seen = observe(&*context.host, &expanded, Read::Nothing).await?;
            if seen.target().is_some() == stops_if_there {
                return Ok(Some(format!("skipped, since '{path}' {does}")));
            }
        }
        Ok(None)
    }

    async fn request(&self, context: &Context) -> Result<Request> {
        let mut request = get_request(&self.url)?;
        request.method = Method::try_from(&*self.method.trim().to_uppercase())
            .map_err(|_| Failure::new("`method` must be one word").parameter("method"))?;
        request.follow = self.follow_redirects;
        let kind;
        (request.body, kind) = self.body.encode(context).await?;
        if let Some(kind) = kind.and_then(|kind| kind.try_into().ok()) {
            request.headers.insert(CONTENT_TYPE, kind);
        }
        Ok(request)
    }

    fn accepts(&self, answer: &Answer) -> bool {
        self.status_code.contains(&answer.status.as_u16().into())
    }

    /// The inner failure is that of a request with no answer; the outer one is the file's.
    async fn save(
        &self,
        request: Request,
        dest: &str,
        session: &Session<'_>,
        context: &Context,
    ) -> Result<Result<Outcome>> {
        let dest = disk::expand(dest, context).await?;
        let seen = observe(&*context.host, &dest, Read::Nothing).await?;
        let old = seen.target().filter(|old| !old.is_folder());
        let request = with_cache_headers(request, self.force, old.map(|old| old.modified.seconds));
        let scratch = Scratch::new("", "body", context).await?;
        let result = match session.save(request, &scratch).await {
            Ok(answer) => self
                .install(&answer, &scratch, &dest, context)
                .await
                .map(Ok),
            Err(failure) => Ok(Err(failure)),
        };
        scratch.discard(context).await;
        result
    }

    async fn install(
        &self,
        answer: &Answer,
        scratch: &Scratch,
        dest: &Path,
        context: &Context,
    ) -> Result<Outcome> {
        let mut outcome = Outcome::ok().with("path", shown(dest));
        if self.accepts(answer) && answer.status != StatusCode::NOT_MODIFIED {
            let source = Source::on_host(&*context.host, Path::new(&scratch.path)).await?;
            let (name, safeguards) = (answer.file_name(), Safeguards::default());
            let install = Install {
                name: Some(name.as_ref()),
                ..Install::new(dest, &source, &self.attributes, &safeguards)
            };
            outcome = install.converge(context).await?;
            // As in Ansible, a body that was fetched counts as a change even if it is the same.
            outcome.status = Status::Changed;
            let path = outcome.fields.shift_remove("dest");
            outcome = outcome.with("path", path);
        }
        let body = if self.return_content || is_json(answer) {
            scratch.content(context).await?
        } else {
            Vec::new()
        };
        Ok(self.report(answer, &body, outcome))
    }

    fn report(&self, answer: &Answer, body: &[u8], mut outcome: Outcome) -> Outcome {
        for name in answer.headers.keys() {
            let key = name.as_str().replace('-', "_");
            let values = answer.headers.get_all(name).iter();
            let values: Vec<_> = values
                .map(|it| String::from_utf8_lossy(it.as_bytes()))
                .collect();
            if !RESERVED.split(' ').any(|reserved| reserved == key) {
                outcome
                    .fields
                    .entry(key)
                    .or_insert(values.join(", ").into());
            }
        }
        if let Some(Ok(whole)) = answer.header(&LOCATION).map(|it| answer.url.join(it)) {
            outcome = outcome.with("location", whole.as_str());
        }
        let content = decode(answer, body);
        let parsed = is_json(answer).then(|| serde_json::from_str::<Json>(&content));
        if let Some(Ok(parsed)) = parsed {
            outcome = outcome.with("json", parsed);
        }
        if self.return_content {
            outcome = outcome.with("content", content);
        }
        outcome.with_all(json!({
            "status": answer.status.as_u16(),
            "msg": answer.message(),
            "url": if answer.is_redirected { answer.url.as_str() } else { &self.url },
            "redirected": answer.is_redirected,
            "cookies": answer.cookies,
            "cookies_string": cookie_line(&answer.cookies),
        }))
    }

    fn unanswered(&self, failure: &Failure) -> Outcome {
        let outcome = Outcome::ok().with_all(json!({
            "status": -1,
            "msg": format!("Request failed: {failure}"),
            "url": self.url,
            "redirected": false,
        }));
        if self.return_content {
            outcome.with("content", "")
        } else {
            outcome
        }
    }

    fn judge(&self, mut outcome: Outcome, remedy: Option<String>) -> Result<Outcome> {
        let status = outcome.fields.get("status").and_then(Json::as_i64);
        let (status, wanted) = (status.unwrap_or(-1), &self.status_code);
        if wanted.iter().any(|code| i64::from(*code) == status) {
            return Ok(outcome);
        }
        let said = outcome.fields.shift_remove("msg").unwrap_or_default();
        let said = said.as_str().unwrap_or_default();
        let failure = Failure::new(format!(
            "Status code was {status} and not {wanted:?}: {said}"
        ));
        Err(remedy
            .into_iter()
            .fold(failure, Failure::remedy)
            .after(outcome))
    }
}

fn is_json(answer: &Answer) -> bool {
    let kind = answer.header(&CONTENT_TYPE).unwrap_or_default();
    let kind = kind.split([';', ',']).next().unwrap_or_default().trim();
    let subtype = kind.rsplit(['/', '+']).next().unwrap_or_default();
    matches!(&*subtype.to_lowercase(), "json" | "javascript")
}

fn decode(answer: &Answer, body: &[u8]) -> String {
    let charset = answer.parameter(&CONTENT_TYPE, "charset");
    match charset.map(str::to_lowercase).as_deref() {
        Some("iso-8859-1" | "latin1") => body.iter().copied().map(char::from).collect(),
        _ => String::from_utf8_lossy(body).into_owned(),
    }
}
