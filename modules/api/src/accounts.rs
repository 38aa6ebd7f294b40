//! The controller's user accounts.

pub struct Account {
    pub name: String,
    pub id: u32,
    pub home: String,
}

pub fn find(is_wanted: impl Fn(&Account) -> bool) -> Option<Account> {
    let listing = std::fs::read("/etc/passwd").ok()?;
    let (listing, _) = gatewright_data::text::decode_lossily(&listing);
    listing.lines().filter_map(parse).find(is_wanted)
}

/// A path with its `~` or `~USER` replaced by that home. An unknown user's stays as it is.
pub fn expand_user(path: &str) -> String {
    let (first, _) = path.split_once('/').unwrap_or((path, ""));
    let home = first.strip_prefix('~').and_then(|user| match user {
        "" => Some(std::env::home_dir()?.to_string_lossy().into_owned()),
        _ => Some(find(|account| account.name == user)?.home),
    });
    match (home, path.strip_prefix(first)) {
        (Some(home), Some("")) => home,
        (Some(home), Some(rest)) => format!("{}{rest}", home.trim_end_matches('/')),
        _ => path.into(),
    }
}

fn parse(line: &str) -> Option<Account> {
    let mut fields = line.split(':');
    Some(Account {
        name: fields.next()?.into(),
        id: fields.nth(1)?.parse().ok()?,
        home: fields.nth(2)?.into(),
    })
}
