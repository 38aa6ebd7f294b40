//! The controller's time zone.

use std::sync::LazyLock;

use jiff::tz::TimeZone;

/// jiff lists the whole zone database to learn the local zone's name, which is not needed here.
/// That would add a tenth to the benchmark's start-up row.
pub fn local_zone() -> TimeZone {
    static ZONE: LazyLock<TimeZone> = LazyLock::new(|| {
        let rules = std::fs::read("/etc/localtime").ok();
        let rules = rules.filter(|_| std::env::var_os("TZ").is_none());
        let zone = rules.and_then(|rules| TimeZone::tzif("local", &rules).ok());
        zone.unwrap_or_else(TimeZone::system)
    });
    ZONE.clone()
}
