//! `urlize`: the addresses in a text, as HTML links.

use gatewright_data::regex::Flags;

use super::web::escape;
use crate::arguments::Args;
use crate::error::Result;
use crate::limits;
use crate::term::Term;

/// A word that is a web or mail address, apart from the brackets and stops around it.
const ADDRESS: &str = r"(?xi) ^ (?:\(|&lt;)* (?:
      (?P<web> (?: (?:https?://|www\.) (?:[\w%-]+\.)* [a-z]{2,63}
                 | (?:[\w%-]{2,63}\.)+ (?:com|net|int|edu|gov|org|info|mil)
                 | https?:// (?: \d{1,3}(?:\.\d{1,3}){3} | \[[\da-f:]+\] ) )
               (?::\d{1,5})? (?:[/?\#] (?:\([^()]*\)|\S)*?)? )
    | (?:mailto:)? (?P<mail> [^\s:@]+ @ \w[\w.-]*\.\w+ )
    ) (?:[).,]|&gt;)* \s* \Z";

pub(super) fn urlize(input: Term, args: &mut Args) -> Result<Term> {
    let longest = args.bound("trim_url_limit")?;
    let mut relations = vec!["noopener"];
    relations.extend(args.flag("nofollow")?.then_some("nofollow"));
    let target = args.optional("target").as_ref().map(escape).transpose()?;
    let target = target.map_or(String::new(), |it| format!(" target=\"{it}\""));
    let given = escape(&args.text_or("rel", "")?.into())?;
    relations.extend(given.split_whitespace());
    relations.sort_unstable();
    relations.dedup();
    let attributes = format!(" rel=\"{}\"{target}", relations.join(" "));

    let address = args.scope.templar.regex(ADDRESS, Flags::default())?;
    let mut out = String::new();
    for word in escape(&input)?.split_inclusive(char::is_whitespace) {
        let found = address.captures(word)?;
        let part = |name| found.as_ref().and_then(|found| found.name(name));
        out += &match (part("web"), part("mail")) {
            (Some(web), _) => {
                let scheme = if web.contains("://") { "" } else { "https://" };
                let cut = web
                    .char_indices()
                    .nth(longest)
                    .and_then(|(at, _)| web.get(..at));
                let shown = cut.map_or(web.into(), |start| format!("{start}..."));
                word.replacen(
                    web,
                    &format!("<a href=\"{scheme}{web}\"{attributes}>{shown}</a>"),
                    1,
                )
            }
            (_, Some(mail)) => {
                let link = format!("<a href=\"mailto:{mail}\">{mail}</a>");
                word.replacen("mailto:", "", 1).replacen(mail, &link, 1)
            }
            _ => word.into(),
        };
        limits::spend(4).and_then(|()| limits::check_text(out.len()))?;
    }
    Ok(out.into())
}
