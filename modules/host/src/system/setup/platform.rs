//! The kernel, the names of the machine, the user and the clock.

use jiff::tz::{Offset, TimeZone};
use serde_json::{Value as Json, json};

use super::readings::Readings;
use crate::step::moment;

pub(super) fn facts(readings: &Readings) -> Json {
    let words: Vec<_> = readings.reply.text("uname").split(' ').collect();
    let [system, node, kernel, version @ .., machine] = words.as_slice() else {
        return Json::Null;
    };
    let fqdn = fqdn(node, readings);
    let is_x86 = matches!(*machine, "i386" | "i486" | "i586" | "i686");
    let architecture = if is_x86 { "i386" } else { machine };
    let is_wide = machine.contains("64") || *machine == "s390x";
    let mut facts = json!({
        "system": system,
        "kernel": kernel,
        "kernel_version": version.join(" "),
        "machine": machine,
        "architecture": architecture,
        "userspace_bits": if is_wide { "64" } else { "32" },
        "nodename": node,
        "hostname": node.split('.').next(),
        "fqdn": fqdn,
        "domain": fqdn.split_once('.').map_or("", |(_, domain)| domain),
    });
    if matches!(architecture, "i386" | "x86_64") {
        facts["userspace_architecture"] = architecture.into();
    }
    let id = readings.file("/var/lib/dbus/machine-id");
    if let Some(id) = id.or(readings.file("/etc/machine-id")) {
        facts["machine_id"] = id.into();
    }
    if let Some(version) = python_version(readings) {
        facts["python_version"] = version.into();
    }
    facts
}

/// The name's address, then that address's names: from /etc/hosts, or else from the resolver.
fn fqdn<'a>(node: &'a str, readings: &'a Readings) -> &'a str {
    let entries = || {
        let resolved = readings.reply.text("resolved").lines();
        resolved
            .chain(readings.lines("/etc/hosts"))
            .filter_map(|line| {
                let mut words = line.split('#').next()?.split_whitespace();
                Some((words.next()?, words))
            })
    };
    let is_resolved = !readings.reply.text("resolved").is_empty();
    let own = entries().find(|(_, names)| is_resolved || names.clone().any(|name| name == node));
    let names = own.and_then(|(own, _)| entries().find(|(address, _)| *address == own));
    let name = names.and_then(|(_, mut names)| {
        let dotted = names.clone().find(|name| name.contains('.'));
        dotted.or(names.next())
    });
    name.unwrap_or(node)
}

fn python_version(readings: &Readings) -> Option<&str> {
    readings.reply.text("python").strip_prefix("Python ")
}

pub(super) fn python(readings: &Readings) -> Json {
    let parts = python_version(readings)
        .unwrap_or_default()
        .split(|letter: char| !letter.is_ascii_digit());
    let numbers: Vec<u32> = parts.map_while(|part| part.parse().ok()).collect();
    let [major, minor, micro, ..] = numbers[..] else {
        return Json::Null;
    };
    json!({ "python": {
        "executable": readings.reply.text("python_path"),
        "type": "cpython",
        "has_sslcontext": true,
        "version": {
            "major": major, "minor": minor, "micro": micro, "releaselevel": "final", "serial": 0,
        },
        "version_info": [major, minor, micro, "final", 0],
    }})
}

pub(super) fn user(readings: &Readings) -> Json {
    let id = |name: &str| {
        let mut words = readings.reply.text("id").split(' ');
        let value = words.find_map(|word| word.strip_prefix(name)?.strip_prefix('='))?;
        value.split('(').next()?.parse::<u32>().ok()
    };
    let entry = readings.reply.text("passwd").lines().next();
    let field = |index: usize| entry.and_then(|entry| entry.split(':').nth(index));
    json!({
        "user_id": field(0),
        "user_uid": id("uid"),
        "user_gid": field(3).and_then(|gid| gid.parse().ok()).or(id("gid")),
        "user_gecos": field(4),
        "user_dir": field(5),
        "user_shell": field(6),
        "real_user_id": id("uid"),
        "real_group_id": id("gid"),
        "effective_user_id": id("euid").or(id("uid")),
        "effective_group_id": id("egid").or(id("gid")),
    })
}

const LOCAL_TIME: [(&str, &str); 14] = [
    ("year", "%Y"),
    ("month", "%m"),
    ("day", "%d"),
    ("hour", "%H"),
    ("minute", "%M"),
    ("second", "%S"),
    ("weekday", "%A"),
    ("weekday_number", "%w"),
    ("weeknumber", "%W"),
    ("date", "%Y-%m-%d"),
    ("time", "%H:%M:%S"),
    ("iso8601_basic", "%Y%m%dT%H%M%S%6f"),
    ("iso8601_basic_short", "%Y%m%dT%H%M%S"),
    ("tz_offset", "%z"),
];

pub(super) fn date_time(readings: &Readings) -> Json {
    let printed = readings.reply.text("date");
    let Some(now) = moment(printed) else {
        return Json::Null;
    };
    let mut words = printed.split(' ').skip(2);
    let offset: i16 = words.next().and_then(|it| it.parse().ok()).unwrap_or(0);
    let seconds = i32::from(offset / 100) * 3600 + i32::from(offset % 100) * 60;
    let offset = Offset::from_seconds(seconds).unwrap_or(Offset::UTC);
    let local = now.to_zoned(TimeZone::fixed(offset));
    let zone = words.next();
    let mut facts = json!({
        "epoch": now.as_second().to_string(),
        "epoch_int": now.as_second().to_string(),
        "iso8601": now.strftime("%Y-%m-%dT%H:%M:%SZ").to_string(),
        "iso8601_micro": now.strftime("%Y-%m-%dT%H:%M:%S.%6fZ").to_string(),
        "tz": zone,
        "tz_dst": zone,
    });
    for (name, format) in LOCAL_TIME {
        facts[name] = local.strftime(format).to_string().into();
    }
    json!({ "date_time": facts })
}

pub(super) fn cmdline(readings: &Readings) -> Json {
    let line = readings.file("/proc/cmdline").unwrap_or_default();
    let (mut last, mut all) = (json!({}), json!({}));
    for word in line.split_whitespace() {
        let (name, value) = match word.split_once('=') {
            Some((name, value)) => (name, Json::from(value)),
            None => (word, true.into()),
        };
        last[name] = value.clone();
        all[name] = match all[name].take() {
            Json::Null | Json::Bool(_) => value,
            Json::Array(earlier) => earlier.into_iter().chain([value]).collect(),
            earlier => json!([earlier, value]),
        };
    }
    json!({ "cmdline": last, "proc_cmdline": all })
}

pub(super) fn ssh_pub_keys(readings: &Readings) -> Json {
    let mut facts = json!({});
    for kind in readings.between("/etc/ssh/ssh_host_", "_key.pub") {
        let key = readings.file(&format!("/etc/ssh/ssh_host_{kind}_key.pub"));
        let mut words = key.unwrap_or_default().split_whitespace();
        facts[format!("ssh_host_key_{kind}_public_keytype")] = words.next().into();
        facts[format!("ssh_host_key_{kind}_public")] = words.next().into();
    }
    facts
}

pub(super) fn selinux(readings: &Readings) -> Json {
    let configured = |name| readings.setting("/etc/selinux/config", name);
    let policy = readings.file("/sys/fs/selinux/policyvers");
    let selinux = match readings.file("/sys/fs/selinux/enforce") {
        None => json!({ "status": "disabled" }),
        Some(enforce) => json!({
            "status": "enabled",
            "mode": if enforce == "1" { "enforcing" } else { "permissive" },
            "config_mode": configured("SELINUX").unwrap_or("unknown"),
            "type": configured("SELINUXTYPE").unwrap_or("unknown"),
            "policyvers": policy.and_then(|version| version.parse::<u32>().ok()),
        }),
    };
    // Roles test the second fact to learn whether the first can be trusted.
    json!({ "selinux": selinux, "selinux_python_present": true })
}

pub(super) fn capabilities(readings: &Readings) -> Json {
    let mut lines = readings.reply.text("capabilities").lines();
    let current = lines.find_map(|line| line.strip_prefix("Current:"));
    let (enforced, held) = match current.map(str::trim) {
        None => ("N/A", json!("N/A")),
        Some("=ep") => ("False", json!([])),
        Some(current) => {
            let listed = current.split('=').nth(1).unwrap_or_default();
            ("True", listed.split(',').map(str::trim).collect())
        }
    };
    json!({ "system_capabilities_enforced": enforced, "system_capabilities": held })
}

pub(super) fn apparmor(readings: &Readings) -> Json {
    let enabled = readings.present("/sys/kernel/security/apparmor");
    json!({ "apparmor": { "status": if enabled { "enabled" } else { "disabled" } } })
}

pub(super) fn fips(readings: &Readings) -> Json {
    json!({ "fips": readings.file("/proc/sys/crypto/fips_enabled") == Some("1") })
}

pub(super) fn chroot(readings: &Readings) -> Json {
    let mut roots = readings.reply.text("roots").lines();
    let differ = matches!((roots.next(), roots.next()), (Some(own), Some(real)) if own != real);
    json!({ "is_chroot": differ })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_full_name_comes_from_the_hosts_file_or_the_resolver() {
        let hosts = "/etc/hosts:127.0.0.1 localhost\n/etc/hosts:10.0.0.1 db db.lan # old\n";
        assert_eq!(fqdn("db", &Readings::of(&[("files", hosts)])), "db.lan");
        assert_eq!(fqdn("web", &Readings::of(&[("files", hosts)])), "web");
        let resolved = [("files", hosts), ("resolved", "10.0.0.2  web.internal\n")];
        assert_eq!(fqdn("web", &Readings::of(&resolved)), "web.internal");
    }
}
