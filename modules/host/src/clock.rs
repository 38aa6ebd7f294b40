//! Times as results show them.

use std::sync::LazyLock;

use jiff::Timestamp;
use jiff::tz::TimeZone;

/// jiff lists the whole zone database to learn the local zone's name, which is not needed here.
fn local_zone() -> TimeZone {
    static ZONE: LazyLock<TimeZone> = LazyLock::new(|| {
        let rules = std::fs::read("/etc/localtime").ok();
        let rules = rules.filter(|_| std::env::var_os("TZ").is_none());
        let zone = rules.and_then(|rules| TimeZone::tzif("local", &rules).ok());
        zone.unwrap_or_else(TimeZone::system)
    });
    ZONE.clone()
}

pub(crate) fn clock(time: Timestamp) -> String {
    let local = time.to_zoned(local_zone());
    local.strftime("%Y-%m-%d %H:%M:%S.%6f").to_string()
}
