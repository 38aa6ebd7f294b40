//! Plain fetches, for modules that take a URL in place of a file.

use gatewright_api::{Context, Failure, Result};
use gatewright_data::text;

use super::{Answer, Scratch, Session, Settings, get_request};

/// The seconds of silence after which these fetches give up.
const READ_TIMEOUT: u32 = 30;

fn refuse_error(answer: &Answer) -> Result<()> {
    if answer.status.is_success() {
        return Ok(());
    }
    let (server, path) = (answer.url.origin().ascii_serialization(), answer.url.path());
    let failure = Failure::new(answer.message()).during(format_args!("fetching {server}{path}"));
    Err(failure.with("status_code", answer.status.as_u16()))
}

impl Session<'_> {
    async fn bytes(&self, url: &str) -> Result<Vec<u8>> {
        let (answer, body) = self.read(get_request(url)?).await?;
        refuse_error(&answer).map(|()| body)
    }

    pub(in crate::network) async fn text(&self, url: &str) -> Result<String> {
        let body = self.bytes(url).await?;
        Ok(text::decode(&body, "the download".as_ref())?)
    }
}

/// The text at a URL, as the host sees it.
pub(crate) async fn fetch_text(url: &str, verify: bool, context: &Context) -> Result<String> {
    let session = Session::new(&Settings::plain(verify), READ_TIMEOUT, context).await?;
    session.text(url).await
}

/// [`fetch_text`] for content that may be binary.
pub(crate) async fn fetch_bytes(url: &str, verify: bool, context: &Context) -> Result<Vec<u8>> {
    let session = Session::new(&Settings::plain(verify), READ_TIMEOUT, context).await?;
    session.bytes(url).await
}

/// Downloads a URL to the host.
pub(crate) async fn fetch_file(
    url: &str,
    verify: bool,
    into: &Scratch,
    context: &Context,
) -> Result<()> {
    let session = Session::new(&Settings::plain(verify), READ_TIMEOUT, context).await?;
    refuse_error(&session.save(get_request(url)?, into).await?)
}
