//! The distribution, and the package and service managers that go with it.

use serde_json::{Value as Json, json};

use super::readings::Readings;

/// An os-release `ID`, with the name and the family that roles compare with.
const KNOWN: &[(&str, &str, &str)] = &[
    ("almalinux", "AlmaLinux", "RedHat"),
    ("alpine", "Alpine", "Alpine"),
    ("amzn", "Amazon", "RedHat"),
    ("arch", "Archlinux", "Archlinux"),
    ("centos", "CentOS", "RedHat"),
    ("cloudlinux", "CloudLinux", "RedHat"),
    ("debian", "Debian", "Debian"),
    ("devuan", "Devuan", "Debian"),
    ("fedora", "Fedora", "RedHat"),
    ("flatcar", "Flatcar", "Flatcar"),
    ("gentoo", "Gentoo", "Gentoo"),
    ("kali", "Kali", "Debian"),
    ("linuxmint", "Linux Mint", "Debian"),
    ("ol", "OracleLinux", "RedHat"),
    ("opensuse-leap", "openSUSE Leap", "Suse"),
    ("opensuse-tumbleweed", "openSUSE Tumbleweed", "Suse"),
    ("photon", "VMware Photon OS", "VMware Photon OS"),
    ("pop", "Pop!_OS", "Debian"),
    ("raspbian", "Debian", "Debian"),
    ("rhel", "RedHat", "RedHat"),
    ("rocky", "Rocky", "RedHat"),
    ("sles", "SLES", "Suse"),
    ("suse", "SuSE", "Suse"),
    ("ubuntu", "Ubuntu", "Debian"),
];

fn os_release<'a>(readings: &'a Readings, name: &str) -> Option<&'a str> {
    let paths = ["/etc/os-release", "/usr/lib/os-release"];
    let path = paths
        .into_iter()
        .find(|path| readings.file(path).is_some())?;
    readings
        .setting(path, name)
        .filter(|value| !value.is_empty())
}

fn name_and_family(readings: &Readings) -> (&str, &str) {
    let known = |id: &str| KNOWN.iter().find(|(known, ..)| *known == id);
    if let Some((_, name, family)) = os_release(readings, "ID").and_then(known) {
        return (name, family);
    }
    let name = os_release(readings, "NAME").unwrap_or(match readings.system() {
        "Linux" => "OtherLinux",
        other => other,
    });
    let mut likes = os_release(readings, "ID_LIKE").unwrap_or("").split(' ');
    (name, likes.find_map(known).map_or(name, |like| like.2))
}

/// Some distributions keep the point release out of os-release.
fn version(readings: &Readings) -> Option<&str> {
    let numbered = |word: &&str| word.starts_with(|first: char| first.is_ascii_digit());
    let exact = match os_release(readings, "ID") {
        Some("debian" | "raspbian") => readings.file("/etc/debian_version").filter(numbered),
        Some("alpine") => readings.file("/etc/alpine-release"),
        Some("centos") => {
            let mut words = readings
                .file("/etc/centos-release")
                .unwrap_or("")
                .split(' ');
            let full = words.find(numbered);
            full.map(|full| match full.match_indices('.').nth(1) {
                Some((end, _)) => full.split_at(end).0,
                None => full,
            })
        }
        _ => None,
    };
    exact.or(os_release(readings, "VERSION_ID"))
}

fn release(readings: &Readings) -> Option<&str> {
    let bracketed = || {
        let (_, rest) = os_release(readings, "VERSION")?.split_once('(')?;
        rest.strip_suffix(')')
    };
    let is_stream = os_release(readings, "NAME") == Some("CentOS Stream");
    os_release(readings, "VERSION_CODENAME")
        .or(os_release(readings, "UBUNTU_CODENAME"))
        .or_else(bracketed)
        .or(is_stream.then_some("Stream"))
}

pub(super) fn facts(readings: &Readings) -> Json {
    let (name, family) = name_and_family(readings);
    let version = version(readings).unwrap_or("NA");
    let mut parts = version.split('.');
    let mut facts = json!({
        "distribution": name,
        "distribution_version": version,
        "distribution_major_version": parts.next(),
        "distribution_release": release(readings).unwrap_or("NA"),
        "os_family": family,
    });
    if let ("Debian" | "Amazon", Some(minor)) = (name, parts.next()) {
        facts["distribution_minor_version"] = minor.into();
    }
    if os_release(readings, "ID").is_some() {
        facts["distribution_file_parsed"] = true.into();
        facts["distribution_file_path"] = "/etc/os-release".into();
        facts["distribution_file_variety"] = family.into();
    }
    facts
}

pub(super) fn lsb(readings: &Readings) -> Json {
    let value = |lsb: &str, os: &str| {
        let from_lsb = readings.setting("/etc/lsb-release", lsb);
        from_lsb.or(os_release(readings, os))
    };
    let Some(release) = value("DISTRIB_RELEASE", "VERSION_ID") else {
        return json!({ "lsb": {} });
    };
    let id = readings.setting("/etc/lsb-release", "DISTRIB_ID");
    json!({ "lsb": {
        "id": id.unwrap_or(name_and_family(readings).0),
        "release": release,
        "major_release": release.split('.').next(),
        "codename": value("DISTRIB_CODENAME", "VERSION_CODENAME").unwrap_or("n/a"),
        "description": value("DISTRIB_DESCRIPTION", "PRETTY_NAME"),
    }})
}

pub(super) fn pkg_mgr(readings: &Readings) -> Json {
    // A host may carry another family's tool, so its own family's come first.
    let native: &[&str] = match name_and_family(readings).1 {
        "RedHat" => &["dnf5", "dnf", "yum"],
        "Suse" => &["zypper"],
        _ => &[],
    };
    let others = "apt-get apk pacman zypper dnf5 dnf yum emerge xbps-install pkg".split(' ');
    let mut programs = native.iter().copied().chain(others);
    let manager = match programs.find(|program| readings.present(program)) {
        Some("apt-get") => "apt",
        Some("emerge") => "portage",
        Some("xbps-install") => "xbps",
        Some("pkg") => "pkgng",
        other => other.unwrap_or("unknown"),
    };
    json!({ "pkg_mgr": manager })
}

pub(super) fn service_mgr(readings: &Readings) -> Json {
    // In a container the first process is often a shell, which says nothing about services.
    let telling = |name: &&str| *name != "init" && !name.ends_with("sh");
    let has_systemctl = readings.present("systemctl");
    let manager = match readings.file("/proc/1/comm").filter(telling) {
        _ if has_systemctl && readings.present("/run/systemd/system") => "systemd",
        Some("openrc-init") => "openrc",
        Some("runit-init") => "runit",
        Some(first_process) => first_process,
        None if readings.present("/sbin/openrc") => "openrc",
        None if has_systemctl && readings.reply.text("init").ends_with("systemd") => "systemd",
        None if readings.present("/etc/init.d") => "sysvinit",
        None => "service",
    };
    json!({ "service_mgr": manager })
}

pub(super) fn systemd(readings: &Readings) -> Json {
    let mut lines = readings.reply.text("systemd").lines();
    let version = lines.next().and_then(|line| line.split(' ').nth(1));
    match version.and_then(|version| version.parse::<u32>().ok()) {
        Some(version) => json!({ "systemd": { "version": version, "features": lines.next() } }),
        None => Json::Null,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn named(os_release: &str, other_file: &str) -> String {
        let lines = os_release
            .split(';')
            .map(|line| format!("/etc/os-release:{line}\n"));
        let files = lines.collect::<String>() + other_file;
        let facts = facts(&Readings::of(&[("files", &files)]));
        let names = "distribution os_family distribution_version distribution_release";
        let values = names.split(' ').filter_map(|name| facts[name].as_str());
        values.collect::<Vec<_>>().join("|")
    }

    #[test]
    fn distributions_have_the_names_that_roles_compare_with() {
        assert_eq!(
            named("ID=ubuntu;VERSION_ID=\"24.04\";VERSION_CODENAME=noble", ""),
            "Ubuntu|Debian|24.04|noble"
        );
        assert_eq!(
            named(
                "ID=\"rocky\";VERSION_ID=9.4;VERSION=\"9.4 (Blue Onyx)\"",
                ""
            ),
            "Rocky|RedHat|9.4|Blue Onyx"
        );
        assert_eq!(
            named(
                "ID=centos;VERSION_ID=7;VERSION=\"7 (Core)\"",
                "/etc/centos-release:CentOS Linux release 7.9.2009 (Core)"
            ),
            "CentOS|RedHat|7.9|Core"
        );
    }
}
