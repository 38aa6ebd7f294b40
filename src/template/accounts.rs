//! The controller's user accounts, for `expanduser` and `template_uid`.

pub(super) struct Account {
    pub(super) name: String,
    pub(super) id: u32,
    pub(super) home: String,
}

pub(super) fn find(is_wanted: impl Fn(&Account) -> bool) -> Option<Account> {
    let listing = std::fs::read_to_string("/etc/passwd").ok()?;
    listing.lines().filter_map(parse).find(is_wanted)
}

fn parse(line: &str) -> Option<Account> {
    let mut fields = line.split(':');
    Some(Account {
        name: fields.next()?.into(),
        id: fields.nth(1)?.parse().ok()?,
        home: fields.nth(2)?.into(),
    })
}
