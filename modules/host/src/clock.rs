//! Times as results show them.

use gatewright_api::local_zone;
use jiff::Timestamp;

pub(crate) fn clock(time: Timestamp) -> String {
    let local = time.to_zoned(local_zone());
    local.strftime("%Y-%m-%d %H:%M:%S.%6f").to_string()
}
